package decompose

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var colorRules = rules{
	tf.RGBToHSV: widening(func(e expansion, x *ir.Value) *ir.Value {
		c := e.colorOf(x)
		return e.Concat(x.Rank()-1, c.hue, e.saturation(c), c.value)
	}),
	tf.HSVToRGB: widening(func(e expansion, x *ir.Value) *ir.Value {
		hue, saturation, value := e.threeChannels(x)
		return e.rgb(color{hue, e.Mul(saturation, value), value})
	}),
	tf.AdjustHue: widening(func(e expansion, x *ir.Value) *ir.Value {
		c := e.colorOf(x)
		turned := e.Add(c.hue, e.in(1))
		c.hue = e.Sub(turned, e.Floor(turned))
		return e.rgb(c)
	}),
	tf.AdjustSaturation: widening(func(e expansion, x *ir.Value) *ir.Value {
		c := e.colorOf(x)
		c.chroma = e.Mul(e.clip(e.Mul(e.saturation(c), e.in(1)), 0, 1), c.value)
		return e.rgb(c)
	}),
	tf.AdjustContrastv2: widening(func(e expansion, x *ir.Value) *ir.Value {
		diag.Require(x.Rank() >= 3, "images need rank 3 or more, but rank %d is given", x.Rank())
		mean := e.Reduce(tf.Mean, x, true, x.Rank()-3, x.Rank()-2)
		return e.Add(e.Mul(e.Sub(x, mean), e.in(1)), mean)
	}),
}

// color is a hue from 0 to 1, the distance between the greatest channel and the least, and the greatest.
type color struct{ hue, chroma, value *ir.Value }

func (e expansion) threeChannels(x *ir.Value) (first, second, third *ir.Value) {
	ir.SameSize(x.Dim(-1), 3)
	channel := func(i int) *ir.Value { return e.slice(x, span{x.Rank() - 1, i, i + 1, 1}) }
	return channel(0), channel(1), channel(2)
}

func (e expansion) colorOf(x *ir.Value) color {
	r, g, b := e.threeChannels(x)
	value := e.Max(e.Max(r, g), b)
	chroma := e.Sub(value, e.Min(e.Min(r, g), b))
	sixths := e.Select(e.Equal(r, value), e.RealDiv(e.Sub(g, b), chroma),
		e.Select(e.Equal(g, value), e.Add(e.RealDiv(e.Sub(b, r), chroma), 2), e.Add(e.RealDiv(e.Sub(r, g), chroma), 4)))
	hue := e.Select(e.Less(0, chroma), e.RealDiv(sixths, 6), 0)
	return color{e.Select(e.Less(hue, 0), e.Add(hue, 1), hue), chroma, value}
}

func (e expansion) saturation(c color) *ir.Value {
	return e.Select(e.Less(0, c.value), e.RealDiv(c.chroma, c.value), 0)
}

// rgb uses that each channel is a trapezoid in the hue.
func (e expansion) rgb(c color) *ir.Value {
	perChannel := func(values ...float64) *ir.Value { return table(e, c.hue.Elem(), values, 3) }
	distance := e.Abs(e.Sub(e.Mul(c.hue, 6), perChannel(3, 2, 4)))
	lacking := e.clip(e.Add(e.Mul(distance, perChannel(-1, 1, 1)), perChannel(2, -1, -1)), 0, 1)
	return e.Sub(c.value, e.Mul(c.chroma, lacking))
}
