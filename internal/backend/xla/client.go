package xla

import (
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Config chooses a plugin and how to use it.
type Config struct {
	Path     string
	Replicas int            // How many devices share a batch; 0 means 1.
	Options  map[string]any // For the plugin's client: strings, int64s, float32s and bools.
}

// client is a plugin's connection to its devices. Models share one, since it may claim most of a GPU's memory.
type client struct {
	*plugin
	handle   handle
	platform string
	devices  []handle

	key   string
	users int // Under the lock of clients.
	// launching keeps two programs on several devices from each holding a device that the other waits for.
	launching sync.Mutex
}

var clients = struct {
	sync.Mutex
	byKey map[string]*client
}{byKey: map[string]*client{}}

// cpuCountOption is how XLA's CPU client is told to act as several devices. Other clients refuse it.
const cpuCountOption = "cpu_device_count"

func connect(config Config) *client {
	p, wanted := loadPlugin(config.Path), max(config.Replicas, 1)
	c := sharedClient(p, config.Options)
	if len(c.devices) < wanted && c.platform == "cpu" && config.Options[cpuCountOption] == nil {
		c.release()
		options := map[string]any{cpuCountOption: int64(wanted)}
		maps.Copy(options, config.Options)
		c = sharedClient(p, options)
	}
	if found := len(c.devices); found < wanted {
		c.release()
		diag.Throw(diag.Errorf("the PJRT plugin has %d %s devices, and %d are needed", found, c.platform, wanted).
			Fix("see lathe devices, and ask for fewer replicas"))
	}
	return c
}

func sharedClient(p *plugin, options map[string]any) *client {
	clients.Lock()
	defer clients.Unlock()
	key := fmt.Sprintf("%p %#v", p, options)
	if clients.byKey[key] == nil {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		args := createArgs{options: spanOf(namedValues(options, &pinner))}
		c := &client{plugin: p, key: key, handle: call(p, clientCreate, args).client}
		describe := func() {
			c.platform, c.devices = p.text(clientPlatform, c.handle),
				p.handles(clientDevices, c.handle)
		}
		if err := diag.Try(diag.Location{}, describe); err != nil {
			p.destroy(clientDestroy, c.handle)
			diag.Throw(err)
		}
		clients.byKey[key] = c
	}
	clients.byKey[key].users++
	return clients.byKey[key]
}

func (c *client) release() {
	clients.Lock()
	defer clients.Unlock()
	if c.users--; c.users == 0 {
		delete(clients.byKey, c.key)
		c.destroy(clientDestroy, c.handle)
	}
}

func namedValues(options map[string]any, pinner *runtime.Pinner) (values []namedValue) {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		v := namedValue{header: header{size: unsafe.Sizeof(namedValue{})}, name: spanOf([]byte(name)), count: 1}
		switch option := options[name].(type) {
		case string:
			text := append([]byte(option), 0)
			pinner.Pin(&text[0]) // A union hides this pointer from the collector.
			v.kind, v.value, v.count = stringValue, uint64(uintptr(unsafe.Pointer(&text[0]))), uintptr(len(option))
		case int64:
			v.kind, v.value = int64Value, uint64(option)
		case float32:
			v.kind, v.value = floatValue, uint64(math.Float32bits(option))
		case bool:
			if v.kind = boolValue; option {
				v.value = 1
			}
		default:
			diag.Throwf("the plugin's option %q is a %T, where a string, an int64, a float32 or a bool is expected",
				name, option)
		}
		values = append(values, v)
	}
	return values
}

// Description is one of a plugin's devices.
type Description struct {
	ID       int
	Platform string
	Kind     string
}

// Devices lists those that this process can use.
func Devices(config Config) (descriptions []Description, err error) {
	defer diag.Catch(&err)
	c := connect(config)
	defer c.release()
	for _, device := range c.devices {
		about := call(c.plugin, deviceDescription, valueArgs[handle]{object: device}).value
		id := call(c.plugin, descriptionID, valueArgs[int32]{object: about}).value
		descriptions = append(descriptions, Description{int(id), c.platform, c.text(descriptionKind, about)})
	}
	return descriptions, nil
}
