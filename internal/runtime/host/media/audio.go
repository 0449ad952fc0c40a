package media

import (
	"encoding/binary"
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var audioKernels = host.Table{
	host.Bind(decodeWav, tf.DecodeWav),
	host.Bind(encodeWav, tf.EncodeWav),
}

// wavFormat is the chunk "fmt ".
type wavFormat struct {
	Encoding, Channels uint16
	Rate, ByteRate     uint32
	FrameBytes, Bits   uint16
}

const pcm = 1

// wavChunks returns the first chunk with each name.
func wavChunks(file string) map[string][]byte {
	isWav := len(file) >= 12 && file[:4] == "RIFF" && file[8:12] == "WAVE"
	diag.Require(isWav, "the %d bytes are not a WAV file", len(file))
	chunks := map[string][]byte{}
	for rest := []byte(file[12:]); len(rest) >= 8; {
		name, size := string(rest[:4]), int(binary.LittleEndian.Uint32(rest[4:]))
		diag.Require(size >= 0 && size <= len(rest)-8, "the WAV file is cut short in its %q chunk", name)
		if chunks[name] == nil {
			chunks[name] = rest[8:][:size]
		}
		rest = rest[min(8+size+size%2, len(rest)):]
	}
	return chunks
}

func decodeWav(c *host.Call) {
	chunks := wavChunks(c.Text(0))
	var format wavFormat
	_, err := binary.Decode(chunks["fmt "], binary.LittleEndian, &format)
	isWhole := err == nil && chunks["data"] != nil && format.Channels > 0
	diag.Require(isWhole, "the WAV file lacks its format or its samples")
	if format.Encoding != pcm || format.Bits != 16 {
		diag.Throw(diag.Errorf("the WAV file has %d-bit samples in encoding %d", format.Bits, format.Encoding).
			Fix("save it as 16-bit PCM"))
	}
	stored := int(format.Channels)
	frames := len(chunks["data"]) / 2 / stored
	desired := func(name string, actual int) int {
		if stated := c.Op.Int(name); stated >= 0 {
			return stated
		}
		return actual
	}
	samples, channels := desired("desired_samples", frames), desired("desired_channels", stored)
	audio := c.Zeros(tensor.Float32, samples, channels)
	values := dense.Values[float32](audio)
	for i := range values[:min(samples, frames)*channels] {
		source := i/channels*stored + min(i%channels, stored-1)
		values[i] = float32(int16(binary.LittleEndian.Uint16(chunks["data"][2*source:]))) / (1 << 15)
	}
	c.Return(audio, tensor.Scalar(int32(format.Rate)))
}

func encodeWav(c *host.Call) {
	audio, rate := c.Ranked(0, 2), c.Int(1)
	channels, order := audio.Dim(1), binary.LittleEndian
	isValid := rate > 0 && channels > 0 && channels <= math.MaxUint16
	diag.Require(isValid, "a WAV file cannot have %d channels at %d samples a second", channels, rate)
	size := uint32(2 * c.CheckCount(audio.Len(), "samples"))
	format := wavFormat{pcm, uint16(channels), uint32(rate), uint32(2 * channels * rate), uint16(2 * channels), 16}
	file := append(order.AppendUint32([]byte("RIFF"), 36+size), "WAVEfmt "...)
	file = diag.Must(binary.Append(order.AppendUint32(file, uint32(binary.Size(format))), order, format))
	file = order.AppendUint32(append(file, "data"...), size)
	for _, sample := range dense.Values[float32](audio) {
		level := math.Round(float64(sample) * (1 << 15))
		clamped := int16(min(max(level, math.MinInt16), math.MaxInt16))
		file = order.AppendUint16(file, uint16(clamped))
	}
	c.Return(tensor.Scalar(string(file)))
}
