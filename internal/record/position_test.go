package record

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/purser-project/purser/internal/agent"
)

func TestAParentThatWentOnStillComesBeforeItsFork(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	file := func(name string, modified time.Time) task {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
		return task{name: name, Source: Source{Source: agent.Source{Path: path, Modified: modified}}}
	}
	part := func(name string, created, modified time.Time) task {
		return task{name: name, Source: Source{Source: agent.Source{Path: "all.db", Part: name, Created: created, Modified: modified}}}
	}

	tasks := []task{part("fork", now.Add(time.Minute), now.Add(time.Hour)), part("parent", now, now.Add(2*time.Hour))}
	if order(tasks); tasks[0].name != "parent" {
		t.Errorf("in a database, the %s comes first", tasks[0].name)
	}

	parent, fork := file("parent.jsonl", now.Add(2*time.Hour)), file("fork.jsonl", now.Add(time.Hour))
	if born(parent.Path).IsZero() {
		t.Skip("this file system does not say when a file was made")
	}
	tasks = []task{fork, file("parent/helper.jsonl", now.Add(time.Hour)), parent}
	if order(tasks); tasks[0].name != "parent.jsonl" || tasks[2].name != "fork.jsonl" {
		t.Errorf("the order is %s, %s, %s", tasks[0].name, tasks[1].name, tasks[2].name)
	}
}
