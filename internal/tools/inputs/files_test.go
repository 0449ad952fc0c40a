package inputs

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"image"
	"image/color"
	"image/png"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/bmp"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/tensor"
)

func TestSixteenBitImagesKeepTheirLowByte(t *testing.T) {
	gray, colour := image.NewGray16(image.Rect(0, 0, 2, 1)), image.NewNRGBA64(image.Rect(0, 0, 1, 1))
	gray.SetGray16(0, 0, color.Gray16{Y: 100})
	gray.SetGray16(1, 0, color.Gray16{Y: 300})
	colour.SetNRGBA64(0, 0, color.NRGBA64{R: 1, G: 258, B: 65534, A: 3})
	for _, c := range []struct {
		picture image.Image
		want    *tensor.Tensor
	}{
		{gray, dense.Of([]uint16{100, 300}, 1, 1, 2, 1)},
		{gray, dense.Of([]float32{100, 300}, 1, 1, 2, 1)},
		{gray, dense.Of([]uint16{200}, 1, 1, 1, 1)},
		{colour, dense.Of([]uint16{1, 258, 65534, 3}, 1, 1, 1, 4)},
	} {
		var file bytes.Buffer
		diag.Must(0, png.Encode(&file, c.picture))
		r := taking(c.want.DType(), c.want.Shape()...)
		r.Pixels = diag.Must(ParsePixels("0,65535"))
		check(t, r, file.Bytes(), c.want)
	}
}

func TestAFolderIsInNaturalOrderAndLosesNoImage(t *testing.T) {
	folder := t.TempDir()
	for level, name := range []string{"a/1.bmp", "a/2.BMP", "a/010.bmp", "a2/x.bmp", "a10/x.bmp"} {
		var file bytes.Buffer
		picture := &image.Gray{Pix: []uint8{uint8(level)}, Stride: 1, Rect: image.Rect(0, 0, 1, 1)}
		diag.Must(0, bmp.Encode(&file, picture))
		save(t, folder, name, file.Bytes())
	}
	save(t, folder, "b.webp", diag.Must(base64.StdEncoding.DecodeString(grayWebP)))
	r := taking(tensor.Uint8, -1, 1, 1, 1)
	if got := diag.Must(r.Read(folder, nil))["x"].Bytes(); !slices.Equal(got, []byte{0, 1, 2, 3, 4, 5}) {
		t.Errorf("the pixels are %v", got)
	}
	tiff := save(t, folder, filepath.Join("a", "3.tif"), []byte("II*"))
	if _, err := r.Read(folder, nil); err == nil || !strings.Contains(err.Error(), tiff) {
		t.Errorf("with a TIFF: %v", err)
	}
}

// grayWebP is one lossless pixel of level 5, as Pillow writes it.
const grayWebP = "UklGRh4AAABXRUJQVlA4TBEAAAAvAAAAAAfQgha0oP+BiOh/AAA="

func TestBase64InEachSpelling(t *testing.T) {
	for _, encoded := range []string{"+/8=", "+/8", "-_8", `+/\n8=\n`} {
		check(t, taking(tensor.String, 1), []byte(`[{"b64": "`+encoded+`"}]`), dense.Vector("\xfb\xff"))
	}
}

func TestAnArchiveIsNotInflatedPastTheLimit(t *testing.T) {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	array := dense.Zeros(tensor.Float32, 1, 1<<16)
	diag.Must(0, tensor.WriteNPY(diag.Must(archive.Create("x.npy")), array))
	diag.Must(0, archive.Close())
	r := taking(tensor.Float32, -1, -1)
	r.Context = limit.With(t.Context(), limit.Limits{Memory: 1 << 17})
	check(t, r, file.Bytes(), "--max-memory")
	batches, done, _ := r.Batches(save(t, t.TempDir(), "x.npz", file.Bytes()))
	defer done()
	for _, err := range batches {
		if err == nil || !strings.Contains(err.Error(), "--max-memory") {
			t.Errorf("a batch gives %v", err)
		}
	}
	for _, most := range []int64{1 << 18, math.MaxInt64} {
		r.Context = limit.With(t.Context(), limit.Limits{Memory: most})
		check(t, r, file.Bytes(), array)
	}
}
