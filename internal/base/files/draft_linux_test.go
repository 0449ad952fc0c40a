package files

import (
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

func TestAKillWouldLeaveNothing(t *testing.T) {
	folder := t.TempDir()
	unnamed, err := unix.Open(folder, unix.O_WRONLY|unix.O_TMPFILE, 0o666)
	if err != nil {
		t.Skip("this file system has no unnamed files")
	}
	unix.Close(unnamed)
	diag.Must(0, Replace(filepath.Join(folder, "out"), func(w io.Writer) error {
		_, err := w.Write(make([]byte, 1<<20))
		if left := diag.Must(os.ReadDir(folder)); len(left) > 0 {
			t.Errorf("while it is written, the folder holds %v", left)
		}
		return err
	}))
}

func TestAWriteThatRunsOutOfRoomHarmsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	diag.Must(0, os.WriteFile(path, []byte("old"), 0o666))
	var before unix.Rlimit
	diag.Must(0, unix.Getrlimit(unix.RLIMIT_FSIZE, &before))
	signal.Ignore(unix.SIGXFSZ)
	diag.Must(0, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: before.Max}))
	err := Replace(path, func(w io.Writer) error { _, err := w.Write(make([]byte, 2<<20)); return err })
	diag.Must(0, unix.Setrlimit(unix.RLIMIT_FSIZE, &before))
	left := diag.Must(os.ReadDir(filepath.Dir(path)))
	if err == nil || !strings.HasPrefix(err.Error(), "cannot write "+path) || string(diag.Must(os.ReadFile(path))) != "old" || len(left) != 1 {
		t.Errorf("got %v, and the folder holds %v", err, left)
	}
}
