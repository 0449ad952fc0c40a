package lathe_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/tensor"
)

// Load a model once, and call it from as many goroutines as you like.
func Example() {
	ctx := context.Background()
	model, err := lathe.Load(ctx, "examples/digits/model")
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	image, err := tensor.New([]float32{
		0, 0, 1, 1, 1, 1, 1, 0,
		0, 0, 0, 0, 0, 1, 1, 0,
		0, 0, 0, 0, 0, 1, 0, 0,
		0, 0, 1, 1, 1, 1, 1, 0,
		0, 0, 0, 0, 1, 0, 0, 0,
		0, 0, 0, 1, 1, 0, 0, 0,
		0, 0, 0, 1, 0, 0, 0, 0,
		0, 0, 1, 1, 0, 0, 0, 0,
	}, 1, 8, 8, 1)
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := model.Call(ctx, lathe.Tensors{"image": image})
	if err != nil {
		log.Fatal(err)
	}
	digits, err := tensor.Values[int32](outputs["digit"])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(digits[0])
	// Output: 7
}

// Any fs.FS will do, such as one that go:embed made.
func ExampleLoadFS() {
	model, err := lathe.LoadFS(context.Background(), os.DirFS("examples"), "digits/model", lathe.WithThreads(1))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	signature, err := model.Signature("serving_default")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(signature.Inputs(), signature.Outputs())
	// Output: [image float32[?,8,8,1]] [digit int32[?] probabilities float32[?,10]]
}

// The signature "count" says how often it has seen each word. A fork counts on its own.
func ExampleModel_Fork() {
	ctx := context.Background()
	model, err := lathe.Load(ctx, "testdata/models/tables", lathe.WithSignatures("count"))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	words, _ := tensor.New([]string{"turn", "face", "bore"}, 3)
	count := func(m *lathe.Model) *tensor.Tensor {
		outputs, err := m.Call(ctx, lathe.Tensors{"words": words})
		if err != nil {
			log.Fatal(err)
		}
		return outputs["before"]
	}

	count(model)
	fork, err := model.Fork()
	if err != nil {
		log.Fatal(err)
	}
	defer fork.Close()
	count(fork)
	fmt.Println(count(model), count(fork))
	fork.Reset()
	fmt.Println(count(fork))
	// Output:
	// int64[3] [1 1 1] int64[3] [2 2 2]
	// int64[3] [0 0 0]
}

func ExampleError() {
	_, err := lathe.Load(context.Background(), "examples/digits/samples.npz")
	if refusal, ok := errors.AsType[*lathe.Error](err); ok {
		fmt.Println(refusal.Message)
	}
	// Output: examples/digits/samples.npz holds NumPy arrays, not a model
}

func ExampleConvert() {
	folder, err := os.MkdirTemp("", "lathe")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	output := filepath.Join(folder, "digits.tflite")
	conversion,
		err := lathe.Convert(context.Background(),
		"examples/digits/model", output, lathe.WithShape("image", 1, 8, 8, 1))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(conversion.Ops, "ops")
	// Output: 8 ops
}

// The samples are read as they are needed, so they need not all fit in memory.
func ExampleWithCalibration() {
	folder, err := os.MkdirTemp("", "lathe")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	batches := func(yield func(lathe.Tensors, error) bool) {
		for _, path := range []string{"examples/digits/samples.npz"} {
			data, err := os.ReadFile(path)
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(tensor.ReadNPZ(bytes.NewReader(data), int64(len(data)))) {
				return
			}
		}
	}
	conversion,
		err := lathe.Convert(context.Background(), "examples/digits/model", filepath.Join(folder, "digits.tflite"),
		lathe.WithQuantization("int8"), lathe.WithCalibration(batches), lathe.WithMinSQNR(30))
	if err != nil {
		log.Fatal(err)
	}
	probabilities := conversion.Quality[1]
	fmt.Println(probabilities.Output, probabilities.SQNR >= 30)
	// Output: probabilities true
}
