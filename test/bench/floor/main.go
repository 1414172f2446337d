// Floor does only what recording and verifying cannot do without, on the capsules of
// a ledger, with purser's libraries and every core. It prints how long that took.
//
//	floor record LEDGER NEW.db    hash, sign and insert; loading the texts is not timed
//	floor verify LEDGER KEY       read, hash and check each signature
package main

import (
	"crypto/ed25519"
	"crypto/sha3"
	"database/sql"
	"encoding/hex"
	"fmt"
	"log"
	"os"
	"runtime"
	"sync"
	"time"

	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	"modernc.org/sqlite"
)

// batch is the number of capsules that purser commits at once.
const batch = 400

type row struct {
	text            []byte
	hash, signature string
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: floor record LEDGER NEW.db | floor verify LEDGER KEY")
	}
	var capsules int
	var took time.Duration
	if os.Args[1] == "record" {
		capsules, took = record(os.Args[2], os.Args[3])
	} else {
		capsules, took = verify(os.Args[2], must(hex.DecodeString(os.Args[3])))
	}
	fmt.Printf(`{"capsules":%d,"seconds":%f}`+"\n", capsules, took.Seconds())
}

func record(ledger, path string) (capsules int, took time.Duration) {
	var batches [][]row
	capsules = read(ledger, batch, func(rows []row) { batches = append(batches, rows) })
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	runtime.GC()

	start := time.Now()
	unsigned, signed := make(chan []row, len(batches)), make(chan []row, len(batches))
	for _, rows := range batches {
		unsigned <- rows
	}
	close(unsigned)
	onEveryCore(unsigned, func(rows []row) {
		for i := range rows {
			r := &rows[i]
			r.hash = hash(r.text)
			r.signature = hex.EncodeToString(ed25519.Sign(key, []byte(r.hash)))
		}
		signed <- rows
	})
	_, _ = sqlite.Fdatasync(true) // as purser does, where the system has it
	db := must(sql.Open("sqlite", path))
	db.SetMaxOpenConns(1)
	must(db.Exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
		CREATE TABLE capsules (leaf INTEGER PRIMARY KEY, hash TEXT, signature TEXT, canonical BLOB)`))
	for range batches {
		tx := must(db.Begin())
		insert := must(tx.Prepare("INSERT INTO capsules (hash, signature, canonical) VALUES (?, ?, ?)"))
		for _, r := range <-signed {
			must(insert.Exec(r.hash, r.signature, r.text))
		}
		check(tx.Commit())
	}
	check(db.Close())
	return capsules, time.Since(start)
}

func verify(ledger string, public []byte) (capsules int, took time.Duration) {
	start := time.Now()
	key, rules := must(voi.NewExpandedPublicKey(public)), &voi.Options{Verify: voi.VerifyOptionsStdLib}
	unchecked := make(chan []row, 16)
	workers := onEveryCore(unchecked, func(rows []row) {
		for _, r := range rows {
			if hash(r.text) != r.hash || !voi.VerifyExpandedWithOptions(key, []byte(r.hash), must(hex.DecodeString(r.signature)), rules) {
				log.Fatalf("capsule %s does not verify", r.hash)
			}
		}
	})
	capsules = read(ledger, 64, func(rows []row) { unchecked <- rows })
	close(unchecked)
	workers.Wait()
	return capsules, time.Since(start)
}

func hash(text []byte) string {
	sum := sha3.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// read hands over a ledger's capsules, size at a time, and counts them.
func read(ledger string, size int, each func([]row)) (n int) {
	db := must(sql.Open("sqlite", "file:"+ledger+"?mode=ro"))
	defer db.Close()
	rows, err := db.Query("SELECT CAST(canonical AS BLOB), hash, signature FROM capsules")
	check(err)
	var some []row
	for ; rows.Next(); n++ {
		var r row
		check(rows.Scan(&r.text, &r.hash, &r.signature))
		if some = append(some, r); len(some) == size {
			each(some)
			some = nil
		}
	}
	check(rows.Err())
	each(some)
	return n
}

func onEveryCore(work <-chan []row, do func([]row)) *sync.WaitGroup {
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for rows := range work {
				do(rows)
			}
		})
	}
	return &workers
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
