package tfbuild_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// start returns a builder at the end of an empty block, and the block's one argument.
func start(typ *ir.Type) (tfbuild.Builder, *ir.Value) {
	block := ir.NewBlock(typ)
	return tfbuild.With(ir.AtEnd(block, diag.Node("test"))), block.Args()[0]
}

func TestSizesAddNoOpUntilTheyAreUsed(t *testing.T) {
	b, x := start(ir.Tensor(ir.F32, ir.Dynamic, 3, 4))
	dims := b.Dims(x)
	sizes := []tfbuild.Size{b.Product(dims[1:]...), b.Plus(dims[1], 2), b.Minus(dims[2], dims[1]), b.Product(dims...)}
	if got, want := tfbuild.ShapeOf(sizes), []int{12, 5, 1, ir.Dynamic}; !slices.Equal(got, want) {
		t.Errorf("the sizes are %v, want %v", got, want)
	}
	if op := x.Block().First(); op != nil {
		t.Errorf("%s was added for sizes that nothing uses", op.Name())
	}
}

func TestReshapeComputesItsShapeOnlyIfItMust(t *testing.T) {
	for name, c := range map[string]struct {
		shape    []int
		constant bool
	}{
		"static":                     {[]int{2, 3, 4}, true},
		"one dynamic dimension":      {[]int{ir.Dynamic, 3, 4}, true},
		"two dynamic dimensions":     {[]int{ir.Dynamic, ir.Dynamic, 4}, false},
		"an empty axis hides the -1": {[]int{ir.Dynamic, 0, 4}, false},
	} {
		b, x := start(ir.Tensor(ir.F32, c.shape...))
		dims := b.Dims(x)
		reshape := b.Reshape(x, dims[0], b.Product(dims[1:]...)).From(tf.Reshape)
		if constant := reshape.In(1).Constant() != nil; constant != c.constant {
			t.Errorf("%s: the shape is constant: %v, want %v", name, constant, c.constant)
		}
	}
}

func TestAnUnknownRankIsRefused(t *testing.T) {
	b, x := start(ir.Unranked(ir.F32))
	var err error
	func() {
		defer diag.Catch(&err)
		b.Dims(x)
	}()
	if !errors.Is(err, tfbuild.ErrDynamicShape) {
		t.Errorf("got %v", err)
	}
}
