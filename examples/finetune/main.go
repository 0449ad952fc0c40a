// Command finetune teaches the bundled model of digits to read its three sample images with black and white
// swapped, saves it for TensorFlow, and converts it to TFLite. From the repository's root:
//
//	go run ./examples/finetune examples/digits tuned
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/eager"
	"github.com/tensorlathe/lathe/tensor"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: finetune examples/digits NEW_FOLDER")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// crossEntropy returns the loss of each image.
func crossEntropy(outputs, targets map[string]*eager.Tensor) *eager.Tensor {
	all := outputs["probabilities"]
	right := eager.GatherV2(all, targets["digit"], all.Int(1), eager.Attr("batch_dims", 1))
	return eager.Neg(eager.Log(eager.AddV2(right, right.Like(1e-12))))
}

func run(ctx context.Context, digits, output string, out io.Writer) error {
	inputs, targets, err := swappedSamples(filepath.Join(digits, "samples.npz"))
	if err != nil {
		return err
	}
	model, err := lathe.Load(ctx, filepath.Join(digits, "model"))
	if err != nil {
		return err
	}
	defer model.Close()

	trainer, err := eager.NewTrainer(ctx, model, eager.Training{Loss: crossEntropy, Optimizer: eager.Adam(1e-3)})
	if err != nil {
		return err
	}
	defer trainer.Close()
	for step := range 41 {
		loss, err := trainer.Step(ctx, inputs, targets)
		if err != nil {
			return err
		}
		if step%10 == 0 {
			fmt.Fprintf(out, "step %d: loss %.4f\n", step, loss)
		}
	}

	variables, err := trainer.Variables()
	if err != nil {
		return err
	}
	tuned, err := model.WithVariables(ctx, variables)
	if err != nil {
		return err
	}
	defer tuned.Close()
	if err := tuned.Save(ctx, filepath.Join(output, "model")); err != nil {
		return err
	}
	_, err = lathe.Convert(ctx, filepath.Join(output, "model"), filepath.Join(output, "model.tflite"))
	return err
}

func swappedSamples(path string) (inputs, targets lathe.Tensors, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	if inputs, err = tensor.ReadNPZ(bytes.NewReader(data), int64(len(data))); err != nil {
		return nil, nil, err
	}
	pixels, err := tensor.Values[float32](inputs["image"])
	if err != nil {
		return nil, nil, err
	}
	for i := range pixels {
		pixels[i] = 1 - pixels[i]
	}
	digits, err := tensor.New([]int32{7, 2, 4}, 3)
	return inputs, lathe.Tensors{"digit": digits}, err
}
