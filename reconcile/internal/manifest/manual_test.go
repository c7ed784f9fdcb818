package manifest

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func readManual(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../../../docs/file-format.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestManualExamplesAreValid(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readManual(t), -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no examples")
	}
	for _, example := range examples {
		m := Load([]File{{"example", []byte(example[1])}}, func(name string) string {
			if strings.HasSuffix(name, "_PASSWORD") || strings.HasSuffix(name, "_CREDENTIALS") {
				return "user:password"
			}
			return ""
		})
		if len(m.Diagnostics) > 0 {
			t.Errorf("%v in\n%s", m.Diagnostics, example[1])
		}
	}
}

func TestManualNamesEveryKey(t *testing.T) {
	manual := readManual(t)
	var check func(reflect.Type)
	check = func(block reflect.Type) {
		switch block.Kind() {
		case reflect.Pointer, reflect.Slice:
			check(block.Elem())
		case reflect.Struct:
			for _, f := range shapeOf(block) {
				if !strings.Contains(manual, "`"+f.key+"`") {
					t.Errorf("the manual lacks %s of %s", f.key, block.Name())
				}
				check(block.FieldByIndex(f.index).Type)
			}
		}
	}
	check(reflect.TypeFor[Document]())
}
