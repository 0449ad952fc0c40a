package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/pjrt"
)

const pluginPrefix = "pjrt:"

var builtinDevices = []lathe.Device{lathe.CPU(), lathe.Portable(), lathe.Reference()}

// deviceFlags specify what runs a model.
type deviceFlags struct {
	builtin  lathe.Device
	plugin   string
	replicas int
}

func (d *deviceFlags) add(command *cobra.Command) {
	var names []string
	for _, device := range builtinDevices {
		names = append(names, device.String())
	}
	choices := strings.Join(names, ", ") + ", " + pluginPrefix + "PLUGIN"
	usage := "run on the device with this `NAME`: " + choices + " (default: cpu)"
	command.Flags().Func("device", usage, func(name string) error {
		if i := slices.Index(names, name); i >= 0 {
			d.builtin, d.plugin = builtinDevices[i], ""
		} else if path, ok := strings.CutPrefix(name, pluginPrefix); ok && path != "" {
			d.plugin = path
		} else {
			return fmt.Errorf("expected one of %s", choices)
		}
		return nil
	})
	complete(command, "device", append(names, pluginPrefix))
	countFlag(command, "replicas", "spread each batch over `N` of a PJRT plugin's devices", &d.replicas)
	command.PreRunE = func(*cobra.Command, []string) error {
		if d.replicas > 1 && d.plugin == "" {
			return errors.New("--replicas needs --device pjrt:PLUGIN; on the CPU, use --threads")
		}
		return nil
	}
}

func (d *deviceFlags) chosen() lathe.Device {
	if d.plugin == "" {
		return d.builtin
	}
	return pjrt.Device(d.plugin, pjrt.WithReplicas(max(d.replicas, 1)))
}

func devicesCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "devices [PLUGIN]",
		Short: "List the built-in devices, or those of a PJRT plugin",
		Example: `  lathe devices
  lathe devices /opt/xla_cuda_plugin.so`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("expected at most one PLUGIN, found %d arguments", len(args))
			}
			return nil
		},
		RunE: action(func(command *cobra.Command, path string) error {
			devices, err := listDevices(strings.TrimPrefix(path, pluginPrefix))
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(command, devices)
			}
			w := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(w, "id\tplatform\tkind")
			for _, device := range devices {
				fmt.Fprintf(w, "%d\t%s\t%s\n", device.ID, device.Platform, device.Kind)
			}
			return w.Flush()
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON list")
	return command
}

func listDevices(plugin string) (devices []pjrt.Description, err error) {
	if plugin != "" {
		return pjrt.List(plugin)
	}
	for id, device := range builtinDevices {
		devices = append(devices, pjrt.Description{ID: id, Platform: "built-in", Kind: device.String()})
	}
	return devices, nil
}
