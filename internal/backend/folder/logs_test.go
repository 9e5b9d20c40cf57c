package folder

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func preparedFolder(t *testing.T) Folder {
	f := Folder(t.TempDir() + "/c")
	if err := f.Prepare(); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestALogIsTrimmedUnderItsWriterAndAReaderKeepsUp(t *testing.T) {
	path := preparedFolder(t).HeadLog()
	writer, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	line := strings.Repeat("x", 999) + "\n"
	fmt.Fprint(writer, strings.Repeat(line, 2*keptLogBytes/len(line)))
	_, offset, readErr := readLog(path, 0, maxLogBytes)
	if err := errors.Join(readErr, trimLog(path)); err != nil {
		t.Fatal(err)
	}
	_, offset, _ = readLog(path, offset, maxLogBytes)
	fmt.Fprint(writer, "later\nhalf a li")

	if news, _, _ := readLog(path, offset, maxLogBytes); string(news) != "later\n" {
		t.Errorf("a reader got %.40q", news)
	}
	if all, _ := os.ReadFile(path); len(all) > keptLogBytes+len(line) || !bytes.HasPrefix(all, []byte(line)) {
		t.Errorf("the log has %d bytes and starts with %.40q", len(all), all)
	}
}

func TestOnlyTheOldestLogsOfEndedReplicasArePruned(t *testing.T) {
	f := preparedFolder(t)
	err := os.Mkdir(f.ReplicaDir("p-0"), 0o700)
	for i := range keptLogs + 2 {
		log, written := f.ReplicaLog(fmt.Sprint("p-", i)), time.Unix(int64(i+1), 0)
		err = errors.Join(err, os.WriteFile(log, nil, 0o600), os.Chtimes(log, written, written))
	}
	if err := errors.Join(err, f.pruneLogs()); err != nil {
		t.Fatal(err)
	}
	if names, _ := f.loggedReplicas(); len(names) != keptLogs+1 || names[0] != "p-0" || names[1] != "p-2" {
		t.Errorf("logs remain of %v", names)
	}
}
