package synth

// A spread gives a quantity at the percentiles 0, 10, 25, 50, 75, 90, 97, 99 and 100.
type spread [9]int

// Sizes in bytes, measured on 5 MB of published transcripts of Claude Code 1.0
// to 2.1 and Codex 0.118 to 0.130.
var (
	promptSize    = spread{2, 12, 32, 88, 538, 2119, 3912, 4485, 4485}
	replySize     = spread{2, 34, 58, 98, 231, 708, 1064, 1716, 18620}
	signatureSize = spread{372, 428, 512, 764, 984, 3180, 5376, 7728, 7728}
	commandSize   = spread{10, 20, 40, 70, 120, 250, 480, 610, 1330}
	outputSize    = spread{0, 31, 118, 433, 1119, 2915, 16247, 16303, 16306}
	readSize      = spread{128, 514, 789, 1062, 3666, 7357, 17506, 29174, 29174}
	editSize      = spread{40, 90, 170, 270, 400, 770, 1210, 2010, 2010}
	editedSize    = spread{70, 200, 1200, 4000, 6000, 8000, 11000, 12000, 12000}
	writeSize     = spread{144, 144, 205, 4535, 6891, 10916, 10916, 10916, 10916}
	searchSize    = spread{13, 16, 87, 170, 858, 1752, 7865, 10869, 10869}
	progressSize  = spread{0, 10, 50, 200, 200, 600, 4400, 15500, 23000}

	codexOutputSize    = spread{10, 110, 110, 280, 5300, 10600, 40400, 40600, 41700}
	codexReasoningSize = spread{900, 960, 1030, 1240, 1560, 2560, 7390, 7620, 7620}
	codexPreambleSize  = spread{9600, 9600, 10600, 20800, 20900, 25200, 25200, 25200, 25200}
	codexContextSize   = spread{200, 200, 1750, 3000, 7500, 7500, 7500, 7500, 7500}
)

// These two are chosen, to give the sample's 6 calls a prompt and 200 kB a session.
var (
	callsInTurn    = spread{0, 0, 1, 3, 8, 16, 30, 50, 80}
	turnsInSession = spread{1, 1, 1, 2, 4, 9, 20, 40, 80}
)

func (s *Session) draw(sp spread) int {
	percentiles := [len(sp)]float64{0, 10, 25, 50, 75, 90, 97, 99, 100}
	p, i := s.rand.Float64()*100, 1
	for i < len(sp)-1 && percentiles[i] < p {
		i++
	}
	within := (p - percentiles[i-1]) / (percentiles[i] - percentiles[i-1])
	return sp[i-1] + int(within*float64(sp[i]-sp[i-1]))
}
