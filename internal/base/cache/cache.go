// Package cache keeps what is slow to make in a folder, for later processes.
//
// An entry is a file named by its key: the data, and then a checksum of the data and the key. So an entry that is
// cut, corrupted or under another's name is simply absent, and none needs to be synced.
package cache

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/memory"
)

// DefaultLimit is the bytes that a folder's entries may take, unless its user sets another.
const DefaultLimit = 4 << 30

const extension = ".lathe-cache"

// Key names an entry.
type Key [16]byte

// KeyOf returns the key of some data.
func KeyOf(data []byte) Key { return xxh3.Hash128(data).Bytes() }

// With returns the key of something that k and some values decide. They are told apart by their Go syntax.
func (k Key) With(values ...any) Key { return KeyOf(fmt.Appendf(k[:len(k):len(k)], "%#v", values)) }

// build identifies the running code, since no other's entries can be trusted to mean the same.
var build = sync.OnceValues(func() (Key, error) {
	path, err := os.Executable()
	if err != nil {
		return Key{}, err
	}
	// This link leads to the running file even if the path has been given to another. Under Wine it leads to Wine.
	program, err := os.Stat("/proc/self/exe")
	if err != nil || runtime.GOOS != "linux" {
		if program, err = os.Stat(path); err != nil {
			return Key{}, err
		}
	}
	modules, _ := debug.ReadBuildInfo()
	return KeyOf(fmt.Append(nil, modules)).With(program.Size(), program.ModTime().UnixNano()), nil
})

// Dir is a cache. Any number of goroutines and processes may use it at once.
type Dir struct {
	path  string
	limit int64
	build Key
}

// Open creates the folder if it is missing. With a limit of 0 it has DefaultLimit.
func Open(path string, limit int64) (*Dir, error) {
	key, err := build()
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, diag.Errorf("cannot use the cache: %w", err).Fix("name a folder that you can write to")
	}
	return &Dir{path: path, limit: cmp.Or(limit, DefaultLimit), build: key}, nil
}

func (d *Dir) fileOf(key Key) string {
	name := KeyOf(slices.Concat(d.build[:], key[:]))
	return filepath.Join(d.path, hex.EncodeToString(name[:])+extension)
}

func (d *Dir) checksum(key Key, data []byte) Key {
	sum := KeyOf(data)
	return KeyOf(slices.Concat(d.build[:], key[:], sum[:]))
}

// unsealed returns the data of an entry's file, if that is sound.
func (d *Dir) unsealed(key Key, contents []byte) (data []byte, sound bool) {
	end := len(contents) - len(Key{})
	sum := d.checksum(key, contents[:end])
	return contents[:end:end], bytes.Equal(sum[:], contents[end:])
}

// mostRead is more than any entry that is read and not mapped.
const mostRead = 512 << 20

// Read returns a copy of an entry, and whether there is a sound one.
func (d *Dir) Read(key Key) (data []byte, sound bool) {
	file, size := d.open(key, mostRead)
	if file == nil {
		return nil, false
	}
	defer file.Close()
	contents := make([]byte, size)
	if _, err := io.ReadFull(file, contents); err != nil {
		return nil, false
	}
	return d.unsealed(key, contents)
}

// Map maps an entry. The data starts on a page, and is valid while its region is. That is nil if there is no
// sound entry.
func (d *Dir) Map(key Key) (data []byte, region *memory.Region) {
	file, size := d.open(key, math.MaxInt)
	if file == nil {
		return nil, nil
	}
	defer file.Close()
	region, err := memory.MapFile(file, size)
	if err != nil {
		return nil, nil
	}
	sound := false
	err = diag.Try(diag.Location{}, func() {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		data, sound = d.unsealed(key, region.Bytes())
	})
	if err != nil || !sound {
		region.Close()
		return nil, nil
	}
	return data, region
}

// open returns nil unless the entry is an ordinary file of a possible size.
func (d *Dir) open(key Key, most int64) (file *os.File, size int) {
	path := d.fileOf(key)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0
	}
	if size := info.Size(); size < int64(len(Key{})) || size > min(d.limit, most) {
		return nil, 0
	}
	if file, err = os.Open(path); err != nil {
		return nil, 0
	}
	if now := time.Now(); now.Sub(info.ModTime()) > time.Minute {
		_ = os.Chtimes(path, now, now) // Trim goes by this time. The folder may be read-only.
	}
	return file, int(info.Size())
}

// Put adds an entry if it can. A cache that is full or read-only only saves less time.
func (d *Dir) Put(key Key, data []byte) {
	if int64(len(data)+len(key)) > d.limit {
		return
	}
	file, err := os.CreateTemp(d.path, "draft-*"+extension)
	if err != nil {
		return
	}
	sum := d.checksum(key, data)
	_, dataErr := file.Write(data)
	_, sumErr := file.Write(sum[:])
	if errors.Join(dataErr, sumErr, file.Close()) != nil || os.Rename(file.Name(), d.fileOf(key)) != nil {
		_ = os.Remove(file.Name())
	}
}

// Trim deletes the entries that were used longest ago, until the rest are within the limit. It touches no other file.
func (d *Dir) Trim() {
	listed, _ := os.ReadDir(d.path)
	var entries []fs.FileInfo
	for _, file := range listed {
		if info, err := file.Info(); err == nil && strings.HasSuffix(file.Name(), extension) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, entry := range entries {
		if total += entry.Size(); total > d.limit {
			_ = os.Remove(filepath.Join(d.path, entry.Name()))
		}
	}
}
