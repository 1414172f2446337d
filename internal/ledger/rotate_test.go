package ledger_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/internal/keys"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/ledger/format"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

func testEveryWriterFollowsARotation(t *testing.T) {
	l := ledgertest.New(t)
	l.MustAppend(write("old", note("a")))
	stale, old, path := ledgertest.Open(t, l.Home, l.Location), l.Keys(), filepath.Join(keys.Dir(l.Home), "capsule.key")
	handover, err := l.Rotate(t.Context(), "yearly")
	if err != nil {
		t.Fatal(err)
	}
	// As if the rotation had been killed between its commit and its rename.
	_ = os.Rename(path, filepath.Join(keys.Dir(l.Home), "next-"+handover.Key+".key"))
	_ = os.WriteFile(path, old.Capsule().Seed(), 0o600)

	stale.MustAppend(write("new", note("a")))
	l.Capsules("bot", "new")
	sealed, _, _ := l.Rows("purser", "ledger")[1].Sealed()
	files, _ := os.ReadDir(keys.Dir(l.Home))
	if sealed.Verify(keys.Public(old.Capsule())) != nil || l.Keys().Capsule().Equal(old.Capsule()) || !l.Keys().Log().Equal(old.Log()) || len(files) != 3 {
		t.Errorf("after %+v the keys are %v", handover, files)
	}
}

func testEveryLeafAndOlderTreeCanBeProved(t *testing.T) {
	l := ledgertest.New(t)
	for i := range 75 {
		l.MustAppend(write(fmt.Sprint(i%2), note(fmt.Sprint(i))))
	}
	rows := append(l.Rows("bot", "0"), l.Rows("bot", "1")...)
	l.MustView(func(r *ledger.Reader) error {
		log, _ := r.Log()
		head, err := format.OpenCheckpoint(log.Checkpoint, format.LogOrigin(log.LedgerID), keys.Public(l.Keys().Log()))
		for _, row := range rows {
			inclusion, _ := tlog.ProveRecord(head.Size, row.Leaf, r)
			consistency, _ := tlog.ProveTree(head.Size, row.Leaf, r)
			older, _ := tlog.TreeHash(row.Leaf, r)
			if tlog.CheckRecord(inclusion, head.Size, head.Root, row.Leaf, format.LeafHash(row.Agent, row.Session, row.Sequence, row.Hash)) != nil ||
				tlog.CheckTree(consistency, head.Size, head.Root, row.Leaf, older) != nil {
				t.Errorf("leaf %d cannot be proved", row.Leaf)
			}
		}
		return err
	})
}
