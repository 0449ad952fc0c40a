package diag

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// Plain returns err with the wording of Go's parsers and decoders replaced by words for the user. The result
// still matches err in errors.Is and errors.As.
func Plain(err error) error {
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		plain := reword(cause)
		if plain == "" {
			continue
		}
		// A wrapper puts its cause last. Text before that may be the user's, and stays.
		if context, ok := strings.CutSuffix(err.Error(), cause.Error()); ok {
			return reworded{text: context + plain, original: err}
		}
	}
	return err
}

type reworded struct {
	text     string
	original error
}

func (r reworded) Error() string { return r.text }

func (r reworded) Unwrap() error { return r.original }

const endsTooSoon = "the data ends too soon"

// packagePrefix matches the name that a decoder puts before its errors. Protobuf's may end in a no-break space.
var packagePrefix = regexp.MustCompile(
	`^(json|proto|zip|gzip|zlib|flate|snappy|image|png|gif|bmp|webp|riff|vp8l?):[ \x{a0}]`)

// reword returns the plain words for one error of a chain, or "" if it needs none.
func reword(err error) string {
	switch err := err.(type) { //nolint:errorlint // Plain walks the chain.
	case *Error, Draft, reworded:
		return ""
	case *strconv.NumError:
		return rewordNumber(err)
	case *csv.ParseError:
		return "a quotation mark is out of place"
	case *json.UnmarshalTypeError:
		if err.Field == "" {
			return "the JSON value must be " + jsonKind(err.Type)
		}
		return fmt.Sprintf("%q must be %s", err.Field, jsonKind(err.Type))
	}
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // Plain walks the chain.
		return endsTooSoon
	}
	if prefix := packagePrefix.FindString(err.Error()); prefix != "" {
		text := strings.TrimPrefix(err.Error(), prefix)
		if text == io.ErrUnexpectedEOF.Error() { // Protobuf's parser of text copies these words.
			return endsTooSoon
		}
		return text
	}
	return ""
}

func rewordNumber(err *strconv.NumError) string {
	switch {
	case errors.Is(err, strconv.ErrRange):
		return fmt.Sprintf("%q is out of range", err.Num)
	case err.Func == "ParseBool":
		return "expected true or false"
	case err.Func == "ParseFloat":
		return fmt.Sprintf("%q is not a number", err.Num)
	}
	return fmt.Sprintf("%q is not a whole number", err.Num)
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float32, reflect.Float64:
		return "a number"
	}
	return "a whole number"
}

// plainArgs rewords the errors among the arguments of a message.
func plainArgs(args []any) []any {
	plain := make([]any, len(args))
	for i, arg := range args {
		plain[i] = arg
		if err, ok := arg.(error); ok {
			plain[i] = Plain(err)
		}
	}
	return plain
}
