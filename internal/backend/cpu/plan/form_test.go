package plan

import (
	"reflect"
	"testing"
)

// A field that Form or Codec missed would let one nest run another's code.
func TestFormAndCodecKnowEveryField(t *testing.T) {
	for typ, known := range map[reflect.Type]int{
		reflect.TypeFor[Nest](): 8, reflect.TypeFor[View](): 3, reflect.TypeFor[Expr](): 8,
		reflect.TypeFor[Buffer](): 11, reflect.TypeFor[Encoded](): 5, reflect.TypeFor[Move](): 9,
	} {
		if typ.NumField() != known {
			t.Errorf("%v has %d fields, not %d: see form.go and encoding.go", typ, typ.NumField(), known)
		}
	}
}
