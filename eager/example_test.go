package eager_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tensorlathe/lathe/eager"
)

func Example() {
	device, err := eager.Open(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()

	x := eager.New(device, []float32{1, 2, 3, 4}, 2, 2)
	y := eager.MatMul(x, x, eager.Attr("transpose_b", true))
	fmt.Println(eager.Values[float32](eager.Sum(y, y.Int(0))))
	// Output: [16 36] <nil>
}

func ExampleGradient() {
	device, err := eager.Open(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()

	cube := func(args ...*eager.Tensor) ([]*eager.Tensor, error) {
		return []*eager.Tensor{eager.Pow(args[0], args[0].Like(3))}, nil
	}
	results, err := eager.Gradient(eager.Gradient(cube))(eager.New(device, []float32{5}))
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range results {
		fmt.Println(eager.Values[float32](result))
	}
	// Output:
	// [30] <nil>
	// [75] <nil>
	// [125] <nil>
}
