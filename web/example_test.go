package web_test

import (
	"fmt"
	"io/fs"

	"github.com/paddock/paddock/web"
)

func ExampleFiles() {
	names, _ := fs.Glob(web.Files(), "*")
	fmt.Println(names)
	// Output: [assets index.html licences]
}
