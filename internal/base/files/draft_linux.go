package files

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// createDraft returns a file that has no name until it is given one, so that a killed process leaves nothing.
func createDraft(path string) (file *os.File, name func() error, err error) {
	descriptor, err := unix.Open(filepath.Dir(path), unix.O_RDWR|unix.O_TMPFILE|unix.O_CLOEXEC, 0o666)
	if err != nil {
		return createNamed(path) // Not every file system can.
	}
	file, link := os.NewFile(uintptr(descriptor), path), "/proc/self/fd/"+strconv.Itoa(descriptor)
	if _, err := os.Stat(link); err != nil {
		file.Close()
		return createNamed(path)
	}
	name = func() error { return unix.Linkat(unix.AT_FDCWD, link, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW) }
	return file, name, nil
}
