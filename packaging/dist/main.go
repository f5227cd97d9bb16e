// Dist builds the release archives and their checksums. Run it from the
// module's root, through `make dist`.
package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Each archive contains these as well as the program.
var (
	shippedFiles   = []string{"README.md", "LICENSE", "CONTRIBUTING.md", "SECURITY.md", "internal/provider/catalog/LICENSE.models.dev"}
	shippedFolders = []string{"docs", "packaging/apparmor"}
)

func main() {
	version := flag.String("version", "dev", "what `paddock --version` prints")
	out := flag.String("out", "dist", "the folder for the archives")
	flag.Parse()
	if err := release(*out, *version, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func release(out, version string, platforms []string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums strings.Builder
	for _, platform := range platforms {
		name, sum, err := pack(out, version, platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		fmt.Fprintf(&sums, "%x  %s\n", sum, name)
	}
	fmt.Print(sums.String())
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), []byte(sums.String()), 0o644)
}

// pack builds one platform's archive, and returns its name and checksum.
func pack(out, version, platform string) (name string, sum []byte, err error) {
	goos, goarch, _ := strings.Cut(platform, "/")
	stage, err := os.MkdirTemp("", "paddock-dist-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(stage)
	name = fmt.Sprintf("paddock-%s-%s-%s", version, goos, goarch)
	if err := populate(filepath.Join(stage, name), version, goos, goarch); err != nil {
		return "", nil, err
	}

	write, extension := writeTar, ".tar.gz"
	if goos == "windows" {
		write, extension = writeZip, ".zip"
	}
	file, err := os.Create(filepath.Join(out, name+extension))
	if err != nil {
		return "", nil, err
	}
	hash := sha256.New()
	err = errors.Join(write(io.MultiWriter(file, hash), stage), file.Close())
	return name + extension, hash.Sum(nil), err
}

// populate puts the program and its accompanying files in dir.
func populate(dir, version, goos, goarch string) error {
	for _, folder := range shippedFolders {
		if err := os.CopyFS(filepath.Join(dir, folder), os.DirFS(folder)); err != nil {
			return err
		}
	}
	for _, name := range shippedFiles {
		content, err := os.ReadFile(name)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, filepath.Base(name)), content, 0o644)
		}
		if err != nil {
			return err
		}
	}
	// The tag grpcnotrace leaves out gRPC's debugging pages. They use html/template,
	// which stops the linker from removing unused methods anywhere in the program.
	build := exec.Command("go", "build", "-trimpath", "-tags", "grpcnotrace",
		"-ldflags", "-s -w -X main.version="+version, "-o", dir+string(filepath.Separator), "./cmd/paddock")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	build.Stderr = os.Stderr
	return build.Run()
}

func writeTar(w io.Writer, dir string) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), compressed.Close())
}

func writeZip(w io.Writer, dir string) error {
	archive := zip.NewWriter(w)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close())
}
