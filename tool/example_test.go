package tool_test

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/tool"
)

func ExampleFunc() {
	type airport struct {
		Code string `json:"code" jsonschema:"ICAO code, such as KDEN."`
	}
	runway := tool.Func("lookup_runway_length", "Longest runway in feet.",
		func(_ context.Context, in airport) (int, error) {
			feet, ok := map[string]int{"KASE": 8006, "KDEN": 16000}[in.Code]
			if !ok {
				return 0, fmt.Errorf("no airport has the code %q", in.Code)
			}
			return feet, nil
		}, tool.ReadOnly())

	parts, _ := runway.Call(context.Background(), []byte(`{"code": "KDEN"}`))
	fmt.Println(parts[0].Text)
	_, err := runway.Call(context.Background(), []byte(`{"cod": "KDEN"}`))
	fmt.Println(err)
	// Output:
	// 16000
	// invalid arguments: there is no argument "cod" (did you mean "code"?); "code" is missing. Expected {code: string}
}
