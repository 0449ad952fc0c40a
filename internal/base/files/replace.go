package files

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
)

// Replace gives a file on disk the contents that write makes. They go to a new file that takes the
// name only once it is whole and synced, so a failure or a power cut leaves what was there before.
func Replace(path string, write func(io.Writer) error) error {
	return ReplaceAll(Content{Path: path, Write: write})
}

// Content is a file to write.
type Content struct {
	Path  string
	Write func(io.Writer) error
	// Check, if set, sees what was written before that takes the name, and may refuse it.
	Check func(*Mapping) error
	// Reproducible marks contents that are quick to make again, and that show if they are damaged. They are synced
	// only if they replace a file, and their name never is: a power cut leaves the old file or the new.
	Reproducible bool
}

// ReplaceAll is Replace for files that belong together. None takes its name until all are whole.
func ReplaceAll(contents ...Content) error {
	var drafts []*draft
	for _, content := range contents {
		d, err := newDraft(content.Path)
		if err != nil {
			return err
		}
		defer d.discard()
		d.synced = d.replaces || !content.Reproducible
		if err := d.fill(content.Write); err != nil {
			return aboutTarget(d.target, d.path, err)
		}
		if content.Check != nil {
			if err := d.inspect(content.Check); err != nil {
				return err
			}
		}
		drafts = append(drafts, d)
	}
	for _, d := range drafts {
		if err := d.commit(); err != nil {
			return aboutTarget(d.target, d.path, err)
		}
	}
	for i, d := range drafts {
		if !contents[i].Reproducible {
			syncFolder(filepath.Dir(d.target))
		}
	}
	return nil
}

// draft is a file that will take the place of its target.
type draft struct {
	file             *os.File
	path, target     string
	link             func() error // Gives the file its path, if it was created without one.
	replaces, synced bool
}

func draftBeside(path string) string {
	return filepath.Join(filepath.Dir(path), ".lathe-"+strconv.FormatUint(rand.Uint64(), 36))
}

func newDraft(target string) (*draft, error) {
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		target = resolved
	}
	old, err := os.Stat(target)
	if err == nil && !old.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot write %s: it is not an ordinary file", target)
	}
	d := &draft{path: draftBeside(target), target: target, replaces: old != nil}
	if d.file, d.link, err = createDraft(d.path); err != nil {
		return nil, aboutTarget(target, d.path, err)
	}
	if old != nil {
		_ = d.file.Chmod(old.Mode().Perm()) // Some file systems have no modes.
	}
	return d, nil
}

func (d *draft) fill(write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(d.file, 1<<16)
	if err := write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil || !d.synced {
		return err
	}
	return syncFile(d.file)
}

func (d *draft) inspect(check func(*Mapping) error) error {
	size, err := d.file.Seek(0, io.SeekEnd)
	if err != nil {
		return aboutTarget(d.target, d.path, err)
	}
	mapping, err := (&File{SectionReader: io.NewSectionReader(d.file, 0, size), Closer: d.file}).view(d.target)
	if err != nil {
		return aboutTarget(d.target, d.path, err)
	}
	defer mapping.region.Close()
	return check(mapping)
}

func (d *draft) commit() error {
	if err := d.link(); err != nil {
		return err
	}
	if err := d.file.Close(); err != nil {
		return err
	}
	return os.Rename(d.path, d.target)
}

// discard removes what is left of a draft, which is nothing once it is committed.
func (d *draft) discard() {
	_ = d.file.Close()
	_ = os.Remove(d.path)
}

// syncFile is a variable so that tests can see when it is called.
var syncFile = (*os.File).Sync

// syncFolder makes a folder's names durable. Windows and some file systems cannot, and the rename has
// happened by then, so a failure is not reported.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = syncFile(folder)
		_ = folder.Close()
	}
}

func createNamed(path string) (file *os.File, name func() error, err error) {
	file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	return file, func() error { return nil }, err
}

// aboutTarget keeps the draft's name, which the user never chose, out of a message.
func aboutTarget(path, draft string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == draft {
		return fmt.Errorf("cannot write %s: %w", path, failure.Err)
	}
	return err
}
