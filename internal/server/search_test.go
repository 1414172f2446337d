package server_test

import (
	"database/sql"
	"fmt"
	"net/url"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
	"github.com/purser-project/purser/internal/ledger/postgres"
	"github.com/purser-project/purser/internal/search"
)

func TestSearchAndItsIndex(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		s := start(t)
		agent, viewer := s.as("ada", api.Agent), s.as("vi", api.Viewer)
		for i := range 70 {
			ok[api.Sealed](agent, "POST /v1/specs", note(fmt.Sprint("s", i%2), fmt.Sprint(i), fmt.Sprintf("<b>棚 %d</b>", i)))
		}
		find := func(query string) search.Hits { return ok[search.Hits](viewer, "GET /v1/search?"+query, nil) }
		last := find("q=" + url.QueryEscape(`"棚 69"`))
		equal(t, "the excerpt", fmt.Sprint(last.Hits[0].Session, last.Hits[0].Excerpts[0].Spans), "s1[{<b> false} {棚 69 true} {</b> false}]")
		page := find("q=%E6%A3%9A&session=s0&kind=prompt,reply,note&offset=30&limit=4")
		equal(t, "a page", fmt.Sprint(len(page.Hits), page.Hits[0].Sequence, page.More), "4 4 true")
		equal(t, "no hits", string(viewer.do("GET /v1/search?q=%00%FF%22", nil).text), `{"hits":[],"more":false}`+"\n")
		viewer.refused("GET /v1/search?kind=tool", nil, 422, "")
		viewer.refused("GET /v1/search?session=s", nil, 422, "")
		viewer.refused("GET /v1/search?session=nope", nil, 404, api.CodeNoSession)

		// A server indexes as soon as it starts.
		s.MustView(func(*ledger.Reader) error { return nil })
		serve(t, ledgertest.Open(t, s.Home, s.Location))
		driver, name := "sqlite", "file:"+s.Location+"-search?mode=ro"
		if postgres.Is(s.Location) {
			driver, name = "pgx", s.Location
		}
		index := must(sql.Open(driver, name))
		defer index.Close()
		for try, heads := 0, 0; heads == 0; try++ {
			if err := index.QueryRow("SELECT count(*) FROM search_index WHERE page = -1").Scan(&heads); try == 600 {
				t.Fatal("nothing was indexed:", err)
			}
			time.Sleep(50 * time.Millisecond)
		}
		equal(t, "hits in the index", len(find("q=%E6%A3%9A&limit=100").Hits), 70)
	})
}
