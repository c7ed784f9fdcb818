package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// File is the text of one topology file. Name shows in diagnostics.
type File struct {
	Name    string
	Content []byte
}

// ReadFiles reads files, globs, and the .yaml and .yml files below folders,
// from fsys or, where that is nil, from the operating system.
func ReadFiles(fsys fs.FS, patterns []string) ([]File, error) {
	if fsys == nil {
		fsys = systemFiles{}
	}
	var files []File
	seen, room := map[string]bool{}, int64(MaxBytes)
	for _, pattern := range patterns {
		names, err := findFiles(fsys, path.Clean(filepath.ToSlash(pattern)))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if seen[name] {
				continue
			}
			seen[name] = true
			content, err := readAtMost(fsys, name, room)
			if err != nil {
				return nil, err
			}
			room -= int64(len(content))
			files = append(files, File{name, content})
		}
	}
	return files, nil
}

func findFiles(fsys fs.FS, pattern string) ([]string, error) {
	roots := []string{pattern}
	if _, err := fs.Stat(fsys, pattern); errors.Is(err, fs.ErrNotExist) {
		if roots, _ = fs.Glob(fsys, pattern); len(roots) == 0 {
			return nil, fmt.Errorf("no file matches %q; check the path, and that the file is checked out or mounted", pattern)
		}
	}
	var names []string
	for _, root := range roots {
		err := fs.WalkDir(fsys, root, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case name != pattern && strings.HasPrefix(entry.Name(), "."): // such as a ConfigMap's ..data, which holds each file again
				if entry.IsDir() {
					return fs.SkipDir
				}
			case !entry.IsDir() && (name == root || slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(name)))):
				names = append(names, name)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%q holds no .yaml or .yml file", pattern)
	}
	return names, nil
}

func readAtMost(fsys fs.FS, name string, limit int64) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s takes the topology past the limit of %d MB; check that it is the right file, or split the run", name, MaxBytes>>20)
	}
	return content, err
}

// systemFiles takes any path, which os.DirFS does not.
type systemFiles struct{}

func (systemFiles) Open(name string) (fs.File, error)     { return os.Open(name) }
func (systemFiles) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }
