package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// Reductions along axes.
var (
	Sum           = reduction("Sum", "T", inferReduction, "The sum.")
	Prod          = reduction("Prod", "T", inferProd, "The product.")
	Mean          = reduction("Mean", "T", inferReduction, "The mean. Integers round toward zero.")
	Max           = reduction("Max", "T", inferReduction, "The greatest element.")
	Min           = reduction("Min", "T", inferReduction, "The least element.")
	All           = reduction("All", "bool", inferReduction, "Whether all elements hold.")
	Any           = reduction("Any", "bool", inferReduction, "Whether any element holds.")
	EuclideanNorm = reduction("EuclideanNorm", "T", inferReduction, "The root of the sum of squared magnitudes.")

	ArgMax = argReduction("ArgMax", "The index of the first greatest element along an axis.")
	ArgMin = argReduction("ArgMin", "The index of the first least element along an axis.")
	L2Loss = pure(ir.Def{Name: "L2Loss", Doc: "Half the sum of squares.", Ports: "t: T -> output: T", Infer: scalars})
)

// Running totals along an axis. If exclusive, each leaves its own element out.
var (
	Cumsum              = scan("Cumsum", "Running sums.")
	Cumprod             = scan("Cumprod", "Running products.")
	CumulativeLogsumexp = scan("CumulativeLogsumexp", "The logarithm of running sums of exponentials.")
)

func reduction(name, elem string, infer func(*ir.Inference), doc string) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  "input: " + elem + ", reduction_indices: Tidx -> output: " + elem,
		Attrs:  ir.Attrs{"keep_dims": false},
		Static: []string{"reduction_indices"},
		Infer:  infer,
	})
}

// ReducedShape returns what is left of a shape when axes are reduced.
func ReducedShape(shape, axes []int, keep bool) []int {
	axes = Axes(axes, len(shape))
	reduced := []int{}
	for axis, size := range shape {
		if !slices.Contains(axes, axis) {
			reduced = append(reduced, size)
		} else if keep {
			reduced = append(reduced, 1)
		}
	}
	return reduced
}

func inferReduction(c *ir.Inference) {
	shape, ranked := c.Shape(0)
	axes, known := c.Ints(1)
	switch keep := c.Op.Bool("keep_dims"); {
	case !ranked:
	case known:
		c.Set(0, ReducedShape(shape, axes, keep)...)
	case keep:
		c.Set(0, ir.DynamicShape(len(shape))...)
	case c.Op.In(1).Type().Count() == 1 && len(shape) > 0:
		c.Set(0, ir.DynamicShape(len(shape)-1)...)
	}
}

func inferProd(c *ir.Inference) {
	inferReduction(c)
	if elements, ok := vectorElements(c, 0); ok && c.Op.In(1).Type().Count() == 1 {
		product := knownElement(1)
		for _, element := range elements {
			product = multiplying.on(product, element, true)
		}
		setElements(c, 0, []ir.Partial{product})
	}
}

func argReduction(name, doc string) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  "input: T, dimension: Tidx -> output: output_type",
		Attrs:  ir.Attrs{"output_type": ir.I64},
		Static: []string{"dimension"},
		Infer: withShape(func(c *ir.Inference, shape []int) {
			requireRank(c, shape, 1)
			if axis, ok := c.Int(1); ok {
				c.Set(0, ReducedShape(shape, []int{axis}, false)...)
			} else {
				c.Set(0, ir.DynamicShape(len(shape)-1)...)
			}
		}),
	})
}

func scan(name, doc string) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  "x: T, axis: Tidx -> out: T",
		Attrs:  ir.Attrs{"exclusive": false, "reverse": false},
		Static: []string{"axis"},
		Infer:  likeInput,
	})
}
