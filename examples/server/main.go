// Server classifies the pictures that are posted to it.
//
//	go run ./examples/server
//	curl --data-binary @examples/digits/seven.png localhost:8080/classify
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/image/draw"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/tensor"
)

const (
	side                = 8 // Of the model's images.
	maxBytes, maxPixels = 16 << 20, 32 << 20
)

func main() {
	path := flag.String("model", "examples/digits/model", "the model")
	address := flag.String("listen", "localhost:8080", "the address to serve on")
	flag.Parse()
	log.Fatal(serve(context.Background(), *path, *address))
}

func serve(ctx context.Context, path, address string) error {
	model, err := lathe.Load(ctx, path)
	if err != nil {
		return err
	}
	defer model.Close()
	signature, err := model.Signature("serving_default")
	if err != nil {
		return err
	}
	if err := signature.Compile(ctx); err != nil {
		return err
	}

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Println("listening on", listener.Addr())
	http.Handle("POST /classify", classifier{signature})
	server := &http.Server{ReadTimeout: time.Minute}
	return server.Serve(listener)
}

// classifier needs no lock and no pool: any number of requests may call a model at once.
type classifier struct{ signature *lathe.Signature }

type answer struct {
	Digit       int     `json:"digit"`
	Probability float32 `json:"probability"`
}

func (c classifier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	picture, err := decode(http.MaxBytesReader(w, r.Body, maxBytes))
	if err != nil {
		http.Error(w, "post a JPEG or a PNG: "+err.Error(), http.StatusBadRequest)
		return
	}
	best, err := c.classify(r.Context(), picture) // The call ends early if the client goes away.
	if err != nil {
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(best) // It fails only if the client has gone.
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, lathe.ErrInvalidInput):
		return http.StatusBadRequest
	case errors.Is(err, lathe.ErrLimit):
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusInternalServerError
}

func decode(body io.Reader) (image.Image, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err == nil && config.Width*config.Height > maxPixels {
		return nil, errors.New("the picture has too many pixels")
	}
	picture, _, err := image.Decode(bytes.NewReader(data))
	return picture, err
}

func (c classifier) classify(ctx context.Context, picture image.Image) (answer, error) {
	small := image.NewGray(image.Rect(0, 0, side, side))
	draw.BiLinear.Scale(small, small.Bounds(), picture, picture.Bounds(), draw.Src, nil)
	pixels := make([]float32, side*side)
	for i, level := range small.Pix {
		pixels[i] = float32(level) / 255
	}
	input, err := tensor.New(pixels, 1, side, side, 1)
	if err != nil {
		return answer{}, err
	}
	outputs, err := c.signature.Call(ctx, lathe.Tensors{"image": input})
	if err != nil {
		return answer{}, err
	}
	probabilities, err := tensor.Values[float32](outputs["probabilities"])
	if err != nil {
		return answer{}, err
	}
	highest := slices.Max(probabilities)
	return answer{Digit: slices.Index(probabilities, highest), Probability: highest}, nil
}
