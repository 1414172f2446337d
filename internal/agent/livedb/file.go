package livedb

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"

	"github.com/purser-project/purser/internal/agent"
)

const magic = "SQLite format 3\x00"

// Is reports whether a file is a SQLite database with all of these tables. Of one that
// is busy the tables cannot be seen, and ifBusy is the answer: let its name decide.
func Is(path string, ifBusy bool, tables ...string) (is bool) {
	files.Lock()
	start := head(path, len(magic))
	files.Unlock()
	if string(start) != magic {
		return false
	}
	err := Read(path, func(v *View) (err error) { is, err = v.Has(tables...); return err })
	return err == nil && is || errors.Is(err, ErrBusy) && ifBusy
}

// Source returns a database's file with a Stamp, Size and Modified that cover its
// write-ahead log too. It runs no query. Take it before reading, never after.
func Source(file agent.Source) agent.Source {
	files.Lock()
	defer files.Unlock()
	file.Stamp = stamp(file.Path)
	if log, err := os.Stat(file.Path + "-wal"); err == nil && log.Size() > 0 {
		file.Size += log.Size()
		if log.ModTime().After(file.Modified) {
			file.Modified = log.ModTime()
		}
	}
	return file
}

// stamp takes in SQLite's own counters, since a commit need not change a size or a time:
// the file's header has one, and the log's index, which is what makes a commit visible.
func stamp(path string) string {
	parts := []string{string(head(path, 100)), string(head(path+"-shm", 48))}
	for _, name := range []string{path, path + "-wal"} {
		if info, err := os.Stat(name); err == nil {
			parts = append(parts, strconv.FormatInt(info.Size(), 36), strconv.FormatInt(info.ModTime().UnixNano(), 36))
		}
	}
	return agent.Digest(parts...)
}

func usesLog(path string) bool {
	header := head(path, 20)
	return len(header) == 20 && bytes.HasPrefix(header, []byte(magic)) && header[19] == 2
}

// head returns up to n bytes from the start of a regular file.
func head(path string, n int) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	data := make([]byte, n)
	n, _ = io.ReadFull(f, data)
	return data[:n]
}
