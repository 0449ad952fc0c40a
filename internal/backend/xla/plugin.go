package xla

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// plugin is a loaded library's table of functions.
type plugin struct{ table []uintptr }

// plugins holds those that are initialized, which must happen once in a process.
var plugins = struct {
	sync.Mutex
	byTable map[*apiHeader]*plugin
}{byTable: map[*apiHeader]*plugin{}}

func loadPlugin(path string) *plugin {
	if _, err := os.Stat(path); err != nil {
		diag.Throw(diag.Errorf("there is no PJRT plugin at %q: %w", path, err).
			Fix("give the path of a plugin's shared library, as in pjrt:/opt/xla_cuda_plugin.so"))
	}
	// A bare name would be looked for among the system's libraries.
	api := diag.Must(openLibrary(diag.Must(filepath.Abs(path))))
	plugins.Lock()
	defer plugins.Unlock()
	if plugins.byTable[api] == nil {
		p := diag.Must(pluginOf(path, api))
		call(p, pluginInitialize, struct{}{})
		plugins.byTable[api] = p
	}
	return plugins.byTable[api]
}

// pluginOf checks a table before anything in it is called.
func pluginOf(path string, api *apiHeader) (*plugin, error) {
	const start = unsafe.Sizeof(apiHeader{})
	if api == nil || api.size < start {
		return nil, diag.Errorf("the PJRT plugin %s gives no table of functions", path)
	}
	if api.major != majorVersion || api.minor < oldestMinor {
		return nil,
			diag.Errorf("the PJRT plugin %s has version %d.%d of the C API, and lathe needs %d.%d or a later %d.x",
				path, api.major, api.minor, majorVersion, oldestMinor, majorVersion).
				Fix("use another release of the plugin")
	}
	count := (api.size - start) / unsafe.Sizeof(uintptr(0))
	p := &plugin{unsafe.Slice((*uintptr)(unsafe.Add(unsafe.Pointer(api), start)), count)}
	var missing []string
	for _, f := range needed {
		if f.index >= len(p.table) || p.table[f.index] == 0 {
			missing = append(missing, "PJRT_"+f.name)
		}
	}
	if missing != nil {
		return nil, diag.Errorf("the PJRT plugin %s lacks %s", path, strings.Join(missing, ", "))
	}
	return p, nil
}

// try calls a function, and returns its arguments as it left them with its error, which is the caller's to destroy.
func try[T any](p *plugin, f function, fields T) (T, handle) {
	args := extended(fields)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(args) // It also keeps what the arguments point to off the stack, which may move.
	failure := invoke(p.table[f.index], unsafe.Pointer(args))
	return args.fields, failure
}

// call is try that throws the error.
func call[T any](p *plugin, f function, fields T) T {
	fields, failure := try(p, f, fields)
	if failure != 0 {
		diag.Throw(p.consume(f, failure))
	}
	return fields
}

func (p *plugin) consume(f function, failure handle) error {
	// These two return nothing, so what try takes for their error is noise.
	described, _ := try(p, errorMessage, listArgs[byte]{object: failure})
	message := string(described.list.items())
	try(p, errorDestroy, failure)
	return diag.Errorf("XLA failed in PJRT_%s: %s", f.name, message)
}

// destroy frees an object, if there is one. There is nothing to do about a failure but to free that too.
func (p *plugin) destroy(f function, object handle) {
	if object == 0 {
		return
	}
	if _, failure := try(p, f, object); failure != 0 {
		try(p, errorDestroy, failure)
	}
}

// await waits for all the events, whatever becomes of the first, destroys them, and returns the first error.
func (p *plugin) await(events ...handle) (err error) {
	for _, event := range events {
		if event == 0 {
			continue
		}
		if _, failure := try(p, eventAwait, event); failure != 0 {
			if next := p.consume(eventAwait, failure); err == nil {
				err = next
			}
		}
		p.destroy(eventDestroy, event)
	}
	return err
}

func (p *plugin) text(f function, object handle) string {
	return string(call(p, f, listArgs[byte]{object: object}).list.items())
}

func (p *plugin) handles(f function, object handle) []handle {
	return append([]handle(nil), call(p, f, listArgs[handle]{object: object}).list.items()...)
}
