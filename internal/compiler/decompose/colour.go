package decompose

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var colourRules = rules{
	tf.RGBToHSV: widening(func(e expansion, x *ir.Value) *ir.Value {
		c := e.colourOf(x)
		return e.concat(x.Rank()-1, c.hue, e.saturation(c), c.value)
	}),
	tf.HSVToRGB: widening(func(e expansion, x *ir.Value) *ir.Value {
		hue, saturation, value := e.threeChannels(x)
		return e.rgb(colour{hue, e.mul(saturation, value), value})
	}),
	tf.AdjustHue: widening(func(e expansion, x *ir.Value) *ir.Value {
		c := e.colourOf(x)
		turned := e.add(c.hue, e.in(1))
		c.hue = e.sub(turned, e.floor(turned))
		return e.rgb(c)
	}),
	tf.AdjustSaturation: widening(func(e expansion, x *ir.Value) *ir.Value {
		c := e.colourOf(x)
		c.chroma = e.mul(e.clip(e.mul(e.saturation(c), e.in(1)), 0, 1), c.value)
		return e.rgb(c)
	}),
	tf.AdjustContrastv2: widening(func(e expansion, x *ir.Value) *ir.Value {
		diag.Require(x.Rank() >= 3, "images need rank 3 or more, but rank %d is given", x.Rank())
		mean := e.reduce(tf.Mean, x, true, x.Rank()-3, x.Rank()-2)
		return e.add(e.mul(e.sub(x, mean), e.in(1)), mean)
	}),
}

// colour is a hue from 0 to 1, the distance between the greatest channel and the least, and the greatest.
type colour struct{ hue, chroma, value *ir.Value }

func (e expansion) threeChannels(x *ir.Value) (first, second, third *ir.Value) {
	ir.SameSize(x.Dim(-1), 3)
	channel := func(i int) *ir.Value { return e.slice(x, span{x.Rank() - 1, i, i + 1, 1}) }
	return channel(0), channel(1), channel(2)
}

func (e expansion) colourOf(x *ir.Value) colour {
	r, g, b := e.threeChannels(x)
	value := e.max(e.max(r, g), b)
	chroma := e.sub(value, e.min(e.min(r, g), b))
	sixths := e.where(e.eq(r, value), e.div(e.sub(g, b), chroma),
		e.where(e.eq(g, value), e.add(e.div(e.sub(b, r), chroma), 2), e.add(e.div(e.sub(r, g), chroma), 4)))
	hue := e.where(e.lt(0, chroma), e.div(sixths, 6), 0)
	return colour{e.where(e.lt(hue, 0), e.add(hue, 1), hue), chroma, value}
}

func (e expansion) saturation(c colour) *ir.Value {
	return e.where(e.lt(0, c.value), e.div(c.chroma, c.value), 0)
}

// rgb uses that each channel is a trapezoid in the hue.
func (e expansion) rgb(c colour) *ir.Value {
	perChannel := func(values ...float64) *ir.Value { return table(e, c.hue.Elem(), values, 3) }
	distance := e.abs(e.sub(e.mul(c.hue, 6), perChannel(3, 2, 4)))
	lacking := e.clip(e.add(e.mul(distance, perChannel(-1, 1, 1)), perChannel(2, -1, -1)), 0, 1)
	return e.sub(c.value, e.mul(c.chroma, lacking))
}
