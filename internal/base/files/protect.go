package files

import (
	"os"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Protect refuses an output that is one of these files on disk, under whatever name or link.
func Protect(output string, sources ...string) error {
	written, err := os.Stat(output)
	if err != nil {
		return nil //nolint:nilerr // There is nothing to lose.
	}
	for _, source := range sources {
		if info, err := os.Stat(source); err == nil && os.SameFile(info, written) {
			const message = "the output %s would replace %s, which is the model's or an input's own file"
			return diag.InvalidInput.Errorf(message, output, source).
				Fix("give the output another name")
		}
	}
	return nil
}
