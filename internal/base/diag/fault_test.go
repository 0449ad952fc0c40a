package diag

import (
	"errors"
	"fmt"
	"testing"
)

func TestAttemptReturnsOnlyRefusals(t *testing.T) {
	var missing *Location
	dereference := func() { _ = missing.Node }
	for name, c := range map[string]struct {
		work  func()
		fault bool
	}{
		"refusal":                {func() { Throwf("it does not apply") }, false},
		"words of a user":        {func() { Throwf("internal error: said by an Assert") }, false},
		"nil dereference":        {dereference, true},
		"assertion":              {func() { Assert(false, "broken") }, true},
		"caught and then thrown": {func() { Throw(fmt.Errorf("folding: %w", Try(Node("inner"), dereference))) }, true},
		"joined":                 {func() { Throw(errors.Join(Errorf("refused"), Faultf("broken"))) }, true},
	} {
		var refusal error
		thrown := Try(Location{}, func() { refusal = Attempt(Node("node"), c.work) })
		if IsFault(thrown) != c.fault || (refusal == nil) != c.fault {
			t.Errorf("%s: returned %v and threw %v", name, refusal, thrown)
		}
	}
}
