package host

import (
	"regexp"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
)

// TensorFlow's patterns are RE2's, whose syntax package regexp shares.
func init() {
	register(func(c *Call) { mapStrings(c, compiled(`\A(?:`+c.setting("pattern")+`)\z`).MatchString) }, tf.RegexFullMatch, tf.StaticRegexFullMatch)
	register(replaceMatches, tf.RegexReplace, tf.StaticRegexReplace)
}

// patterns is bounded, since a pattern may be a model's input.
var patterns, _ = lru.New[string, *regexp.Regexp](256)

func compiled(pattern string) *regexp.Regexp {
	expression, ok := patterns.Get(pattern)
	if !ok {
		expression = diag.Must(regexp.Compile(pattern))
		patterns.Add(pattern, expression)
	}
	return expression
}

// setting returns a string that some versions of an op have as an attribute, and others as an operand.
func (c *Call) setting(name string) string {
	for i, port := range c.Op.Def.Inputs() {
		if port.Name == name {
			return c.text(i)
		}
	}
	return c.Op.Str(name)
}

// escapes finds what RE2 and regexp spell differently in a rewrite.
var escapes = regexp.MustCompile(`\\[0-9\\]|\$`)

func replaceMatches(c *Call) {
	pattern, all := compiled(c.setting("pattern")), c.Op.Bool("replace_global")
	template := escapes.ReplaceAllStringFunc(c.setting("rewrite"), func(escape string) string {
		switch escape {
		case "$":
			return "$$"
		case `\\`:
			return `\`
		}
		return "${" + strings.TrimPrefix(escape, `\`) + "}"
	})
	mapStrings(c, func(text string) string {
		if all {
			return pattern.ReplaceAllString(text, template)
		}
		match := pattern.FindStringSubmatchIndex(text)
		if match == nil {
			return text
		}
		return string(pattern.ExpandString([]byte(text[:match[0]]), template, text, match)) + text[match[1]:]
	})
}
