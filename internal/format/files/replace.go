package files

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace gives a file on disk the contents that write makes. They go to a new file that takes the
// name only once it is whole, so a failure leaves what was there before.
func Replace(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it is not an ordinary file", path)
	}
	draft := filepath.Join(filepath.Dir(path), ".lathe-"+rand.Text())
	file, name, err := createDraft(draft)
	if err != nil {
		return aboutTarget(path, draft, err)
	}
	defer os.Remove(draft)
	defer file.Close()
	if old != nil {
		_ = file.Chmod(old.Mode().Perm()) // Some file systems have no modes.
	}
	buffered := bufio.NewWriterSize(file, 1<<16)
	if err := write(buffered); err != nil {
		return aboutTarget(path, draft, err)
	}
	for _, step := range []func() error{buffered.Flush, name, file.Close, func() error { return os.Rename(draft, path) }} {
		if err := step(); err != nil {
			return aboutTarget(path, draft, err)
		}
	}
	return nil
}

func createNamed(path string) (file *os.File, name func() error, err error) {
	file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return file, func() error { return nil }, err
}

// aboutTarget keeps the draft's name, which the user never chose, out of a message.
func aboutTarget(path, draft string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == draft {
		return fmt.Errorf("cannot write %s: %w", path, failure.Err)
	}
	return err
}
