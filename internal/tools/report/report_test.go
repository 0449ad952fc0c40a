package report

import (
	"bytes"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/tools/quantize"
)

func digits(t *testing.T) *Page {
	t.Helper()
	model := diag.Must(format.OpenPath(t.Context(), "../../../examples/digits/model", format.Options{}))
	defer model.Close()
	options := Options{}
	options.Targets, options.Quantize.Mode = []string{"cpu", "gpu"}, quantize.Dynamic
	page, err := Of(t.Context(), model, options)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func TestPageDescribesEveryOp(t *testing.T) {
	page := digits(t)
	for _, op := range page.Ops {
		if op.Device == "" || op.Alive <= 0 || op.Alive > page.Peak || page.Layers[op.Layer].Port != "" {
			t.Errorf("got %+v, with a peak of %d", op, page.Peak)
		}
	}
	for i, layer := range page.Layers {
		if slices.ContainsFunc(layer.From, func(from int) bool { return from >= i }) {
			t.Errorf("the layer %d reads %v", i, layer.From)
		}
	}
	if !slices.ContainsFunc(page.Ops, func(op Op) bool { return op.SQNR != nil && *op.SQNR > 20 && *op.SQNR < 70 }) {
		t.Error("no op has the error of eight bits")
	}
}

// drive uses the page as a reader would, and leaves what it saw as the title.
const drive = `<script>
const count = (selector) => document.querySelectorAll(selector).length;
const first = () => document.querySelector("#cost tbody td").textContent;
const seen = [count(".layer") === page.layers.length, count("#cost tbody tr") === page.ops.length];
document.querySelector("#cost th").click();
seen.push(first() === "1");
document.querySelector("#cost th").click();
seen.push(first() === String(page.ops.length));
byId("search").value = "onerror";
byId("search").dispatchEvent(new Event("input"));
seen.push(count(".match") === 1, count("#cost tbody tr") === 1, byId("details").textContent.includes(page.title));
seen.push(count("img") === 0, !window.ran, document.querySelector("h1").textContent === page.title);
document.title = seen.join();
</script>`

func TestInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("needs chromium")
	}
	const markup = `</script><img src=x onerror="window.ran=1"><!--`
	page := digits(t)
	page.Title, page.Notes = markup, []string{markup}
	page.Ops[1].Name, page.Ops[1].Reason, page.Layers[page.Ops[1].Layer].Name = markup, markup, markup
	var text bytes.Buffer
	if err := page.Write(&text); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, append(text.Bytes(), drive...), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom", "file://" + path,
	}
	if os.Getuid() == 0 {
		flags = append(flags, "--no-sandbox") // Chromium will not start as root without it.
	}
	dom, err := exec.CommandContext(t.Context(), chromium, flags...).Output()
	if err != nil {
		t.Fatal(err)
	}
	title := regexp.MustCompile(`<title>.*?</title>`).Find(dom)
	if !regexp.MustCompile(`>(true,){9}true<`).Match(title) {
		t.Errorf("the page's checks gave %s", html.UnescapeString(string(title)))
	}
}
