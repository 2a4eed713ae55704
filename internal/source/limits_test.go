package source

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
)

// bothWays reads text as manifests and as a cluster.
func bothWays(t *testing.T, text string) map[string]error {
	t.Helper()
	_, asManifests := ReadManifests(t.Context(), stdin(text))
	_, asCluster := ReadSnapshot(t.Context(), stdin(text))
	return map[string]error{"manifests": asManifests, "a cluster": asCluster}
}

func TestLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads millions of documents")
	}
	const pod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"},"spec":{"containers":[%s]}}`
	const pool = `{"apiVersion":"berth.dev/v1","kind":"NodePools","pools":[{"name":"a","size":{"cpu":%s}}]}`
	cpu := func(amount string) string {
		return fmt.Sprintf(pod, `{"name":"c","image":"x","resources":{"requests":{"cpu":`+amount+`}}}`)
	}
	aliases := "---\napiVersion: example.com/v1\nkind: X\nmetadata: {name: x}\na: &a " + strings.Repeat("x", 1000) + "\nb: [" + strings.Repeat("*a,", 1000) + "*a]\n"
	var zipped bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed)
	_, _ = zip.Write(bytes.Repeat([]byte("x"), 2*zipSlack))
	_ = zip.Close()

	for name, c := range map[string]struct{ text, want string }{
		"aliases that add up": {strings.Repeat(aliases, 20), "16MiB added by YAML aliases"},
		"empty documents":     {strings.Repeat("---\n", 5_000_001), "5,000,000 documents"},
		"empty items":         {`{"items":[` + strings.Repeat("{},", 5_000_001) + "{}]}", "5,000,000 documents"},
		"a zipped scalar":     {zipped.String(), "200 times its size"},
		"flow style":          {"[" + strings.Repeat("x,", 2_000_001) + "x]", "2,000,000 keys and values"},
		"a dense object":      {fmt.Sprintf(pod, strings.Repeat("{},", maxObjectValues)+"{}"), "250,000 values"},
		"an exponent":         {cpu(`"1e-999999999"`), "requests.cpu: a quantity may have"},
		"digits":              {cpu(`"` + strings.Repeat("1", 1e6) + `"`), "requests.cpu: a quantity may have"},
		"a pool's exponent":   {fmt.Sprintf(pool, `"1E+999999999"`), "pools[0].size.cpu: a quantity may have"},
		"a pool's number":     {fmt.Sprintf(pool, strings.Repeat("1", 1e6)), "too large"},
	} {
		for as, err := range bothWays(t, c.text) {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s, as %s: got %.200v, want %q", name, as, err, c.want)
			}
		}
	}

	// What looks like an outsize quantity elsewhere is only text.
	sound := strings.Replace(cpu(`"1e3"`), `"name":"a"`, `"name":"a","labels":{"commit":"1e999999"}`, 1)
	for as, err := range bothWays(t, sound+"\n"+aliases) {
		if err != nil {
			t.Errorf("as %s: %v", as, err)
		}
	}
}

func TestValuesAddUpAcrossObjects(t *testing.T) {
	b, object := newBudget(0), []byte("["+strings.Repeat("0,", maxObjectValues-1)+"0]")
	for i := range 21 {
		if err := b.admit(object, ordinaryValues); (err != nil) != (i == 20) {
			t.Fatalf("object %d: %v", i, err)
		}
	}
}

func TestOtherFormatsAreNamed(t *testing.T) {
	const node = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n"
	for text, want := range map[string]string{
		"a.yaml" + strings.Repeat("\x00", 251) + "ustar\x0000" + strings.Repeat("\x00", 247) + node:                     "tar archive",
		`{"kind": "NodeList", "apiVersion": "v1", "items": []}` + "\n==== START logs for container c of pod a/b ====\n": ":2: this is the output of kubectl cluster-info dump",
		"NAME: shop\nLAST DEPLOYED: Fri Jan  2 10:00:00 2026\nMANIFEST:\n---\n" + node:                                  "helm template",
		"Release \"shop\" has been upgraded. Happy Helming!\nNAME: shop\nLAST DEPLOYED: Fri\n---\n" + node:              "helm template",
		"diff -u -N /tmp/LIVE/a /tmp/MERGED/a\n--- /tmp/LIVE/a\n+++ /tmp/MERGED/a\n":                                    "kubectl diff",
		node + "status:\n  capacity:\n    cpu: ${CPUS}\n":                                                               "${VARIABLE}",
		node + "  labels: {a: ${B}}\n": "${VARIABLE}",
		"apiVersion: ENC[AES256_GCM,data:a,type:str]\nkind: ENC[AES256_GCM,data:b,type:str]\nsops: {}\n": "SOPS",
		"apiVersion: berth.dev/v1\npolicies: []\n":                                                       "kind is missing",
		"kind: NodePools\npools: []\n":                                                                   "apiVersion is missing",
		"[{\"kind\": \"Pod\", \"spec\": {\"containers\": []}}]":                                          "bare list",
	} {
		for as, err := range bothWays(t, text) {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.40q, as %s: got %v, want %q", text, as, err, want)
			}
		}
	}
}

func TestErrorsKeepSecrets(t *testing.T) {
	const (
		secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
		env    = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: c\n    image: x\n    env:\n    - "
	)
	for _, text := range []string{
		secret + "stringData:\n  pw: *hunter2\n",
		secret + "stringData:\n  pw: &hunter2 [*hunter2]\n",
		secret + "stringData:\n  pw: !!int hunter2\n",
		secret + "stringData:\n  pw: {hunter2}\n",
		secret + "stringData:\n  pw: {{hunter2}}\n",
		secret + "stringData: {pw:hunter2: 1}\n",
		secret + "data:\n  pw: hunter2!\n",
		secret + "hunter2: a\n",
		secret + "stringData:\n  pw: ENC[AES256_GCM,data:hunter2]\nsops: {}\n",
		env + "{name: PW, value:hunter2}\n",
		env + "{name: PW, value: a,hunter2}\n",
		env + "{name: PW, value: a,hunter2é}\n",
		env + "PW=hunter2\n",
		env + "{name: PW, value: hunter2, valueFrom: {}}\n",
		env + "name: PW\n    value:hunter2: a\n",
	} {
		if _, err := ReadManifests(t.Context(), stdin(text)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
