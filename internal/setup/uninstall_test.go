package setup

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Some files exist only for a moment or after a crash, so no run of the program
// shows them all. Its source does: each is named in a call of config.Dir.Join.
func TestDeleteDataKnowsEveryNameInTheSource(t *testing.T) {
	packages := map[string][]*ast.File{}
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		name := entry.Name()
		if entry.IsDir() && name != ".." && (name[0] == '.' || slices.Contains([]string{"watest", "bench", "demo", "vendor"}, name)) {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			var file *ast.File
			file, err = parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			packages[file.Name.Name] = append(packages[file.Name.Name], file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for _, files := range packages {
		maps.Copy(names, joinedNames(files))
	}
	if !names["device.db"] || !names["conversations"] {
		t.Fatalf("the search has found only %v", names)
	}
	for name := range names {
		if isOurs(name) == (name == "auth" || name == replacedFile) { // those are a Node server's
			t.Errorf("isOurs(%q) is %v", name, isOurs(name))
		}
	}
	if !isOurs(".access.json.123") || isOurs(".access.json.swp") {
		t.Error("an unfinished write must be ours, and an editor's file must not")
	}
}

// joinedNames returns the literals and constants that a package gives first to a
// method called Join.
func joinedNames(files []*ast.File) map[string]bool {
	values, names := map[string]ast.Expr{}, map[string]bool{}
	var arguments []ast.Expr
	for _, file := range files {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.ValueSpec:
				if len(node.Values) > 0 {
					values[node.Names[0].Name] = node.Values[0]
				}
			case *ast.CallExpr:
				if method, ok := node.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "Join" {
					if owner, _ := method.X.(*ast.Ident); !slices.Contains([]string{"errors", "strings", "bytes", "path", "filepath"}, owner.String()) {
						arguments = append(arguments, node.Args[0])
					}
				}
			}
		}
	}
	for _, argument := range arguments {
		if named, ok := argument.(*ast.Ident); ok {
			argument = values[named.Name]
		}
		if text, ok := argument.(*ast.BasicLit); ok {
			names[strings.Trim(text.Value, `"`)] = true
		}
	}
	return names
}
