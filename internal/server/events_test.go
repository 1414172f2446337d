package server_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/api"
)

func TestAStreamNamesNoLeafThatItHasYetToSend(t *testing.T) {
	viewer := start(t).as("vi", api.Viewer)
	for from, want := range []string{"", "id: 0"} {
		response, err := http.DefaultClient.Do(viewer.request(fmt.Sprint("GET /v1/events?from=", from), nil))
		must(0, err)
		lines := bufio.NewScanner(response.Body)
		lines.Scan()
		lines.Scan()
		equal(t, "the line after retry", lines.Text(), want)
		response.Body.Close()
	}
}

func TestStreamsTakeNoRoomFromLargeWrites(t *testing.T) {
	ada := start(t).as("ada", api.Agent)
	for range 4 {
		conn := must(net.Dial("tcp", strings.TrimPrefix(ada.url, "http://")))
		defer conn.Close()
		fmt.Fprintf(conn, "GET /v1/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", ada.Secret, api.MaxBody)
		equal(t, "the stream", must(bufio.NewReader(conn).ReadString('\n')), "HTTP/1.1 200 OK\r\n")
	}
	ok[api.Sealed](ada, "POST /v1/specs", note("s", "1", strings.Repeat("a b ", 1<<17)))
}
