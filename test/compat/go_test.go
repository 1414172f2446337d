package compat

import (
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
)

const module = "github.com/purser-project/purser/"

// addGo describes packages from the compiler's own export data.
func (s surface) addGo(t *testing.T, dirs ...string) {
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}")
	list.Dir = testenv.Root(t)
	for _, dir := range dirs {
		list.Args = append(list.Args, module+dir)
	}
	files := map[string]string{}
	for line := range strings.Lines(output(t, list)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		files[path] = file
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for _, dir := range dirs {
		pkg, err := from.Import(module + dir)
		must(t, err)
		s.addPackage(pkg)
	}
}

func (s surface) addPackage(pkg *types.Package) {
	for _, id := range pkg.Scope().Names() {
		if !token.IsExported(id) {
			continue
		}
		name := "go " + pkg.Name() + "." + id
		switch object := pkg.Scope().Lookup(id).(type) {
		case *types.TypeName:
			s.addType(name, object.Type())
		case *types.Const:
			s.add("%s const %s", name, spell(object.Type()))
			if object.Val().Kind() == constant.String { // stored or sent, where a number is a limit that may grow
				s.add("%s = %s", name, object.Val().ExactString())
			}
		case *types.Var:
			s.add("%s var %s", name, spell(object.Type()))
		default:
			s.add("%s %s", name, spell(object.Type()))
		}
	}
}

func (s surface) addType(name string, t types.Type) {
	s.add("%s", name)
	switch under := t.Underlying().(type) {
	case *types.Struct:
		s.add("%s struct", name)
		s.addFields(name, under)
	case *types.Interface:
		s.add("%s interface", name)
		for method := range under.Methods() { // users implement it
			s.add("%s%s%s", name, needs, method.Name())
		}
	default:
		s.add("%s %s", name, spell(under))
	}
	for receiver, t := range map[string]types.Type{"": t, " by pointer": types.NewPointer(t)} {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				s.add("%s.%s%s %s", name, method.Obj().Name(), receiver, spell(method.Type()))
			}
		}
	}
}

func (s surface) addFields(name string, t *types.Struct) {
	for i := range t.NumFields() {
		field := t.Field(i)
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			s.addFields(name, inner)
		}
		if !field.Exported() {
			continue
		}
		if inner, ok := field.Type().(*types.Struct); ok {
			s.addFields(name+"."+field.Name(), inner)
		} else {
			s.add("%s.%s field %s", name, field.Name(), spell(field.Type()))
		}
		if key, _, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ","); key != "" && key != "-" {
			s.add("%s.%s json %s", name, field.Name(), key)
		}
	}
}

// spell writes a type without the names of a function's parameters, which may change.
func spell(t types.Type) string {
	f, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, (*types.Package).Name)
	}
	var generic, in, out []string
	for p := range f.TypeParams().TypeParams() {
		generic = append(generic, "["+spell(p)+" "+spell(p.Constraint())+"]")
	}
	for v := range f.Params().Variables() {
		in = append(in, spell(v.Type()))
	}
	if f.Variadic() {
		in[len(in)-1] = "..." + strings.TrimPrefix(in[len(in)-1], "[]")
	}
	for v := range f.Results().Variables() {
		out = append(out, spell(v.Type()))
	}
	return strings.TrimSpace("func" + strings.Join(generic, "") + "(" + strings.Join(in, ", ") + ") " + strings.Join(out, ", "))
}

func TestBreaksOfAGoPackageAreReported(t *testing.T) {
	describe := func(source string) surface {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", source, 0)
		must(t, err)
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		must(t, err)
		s := surface{}
		s.addPackage(pkg)
		return s
	}
	tryEdits(t, describe, `package p
const Kind = "call"
type Spec struct { Key string "json:\"key\"" }
func (Spec) Valid() bool { return true }
type Reader interface { Read() }
func Seal(spec Spec, keys ...int) {}
`, []edit{
		{"func Seal", "func seal", "p.Seal"},
		{"keys ...int", "keys []int", "p.Seal"},
		{"Key string", "Key []byte", "p.Spec.Key field"},
		{`\"key\"`, `\"id\"`, "p.Spec.Key json key"},
		{`"call"`, `"tool"`, "p.Kind"},
		{"(Spec) Valid", "(*Spec) Valid", "p.Spec.Valid func"},
		{"Read()", "Read(); Close()", "p.Reader needs Close"},
		{"spec Spec", "s Spec", ""},
		{"Key string", "Tags []string; Key string", ""},
		{"const Kind", "type Closer interface{ Close() }\nfunc (*Spec) Reset() {}\nconst Kind", ""},
	})
}
