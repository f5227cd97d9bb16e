package openai

import "strings"

// A family holds the limits and abilities of the models whose names share a prefix.
type family struct {
	prefix          string
	window, output  int
	images, reasons bool
}

// familyOf returns the zero family for a name that is not one of OpenAI's.
func familyOf(model string) family {
	if strings.HasPrefix(model, "gpt-5") && strings.Contains(model, "-chat") {
		return family{"gpt-5", 128_000, 16_384, true, false}
	}
	for _, f := range []family{
		{"gpt-6", 1_050_000, 128_000, true, true},
		{"gpt-5.6", 1_050_000, 128_000, true, true},
		{"gpt-5.5", 1_050_000, 128_000, true, true},
		{"gpt-5.4-mini", 400_000, 128_000, true, true},
		{"gpt-5.4-nano", 400_000, 128_000, true, true},
		{"gpt-5.4", 1_050_000, 128_000, true, true},
		{"gpt-5", 400_000, 128_000, true, true},
		{"gpt-4.1", 1_047_576, 32_768, true, false},
		{"gpt-4o", 128_000, 16_384, true, false},
		{"gpt-4-turbo", 128_000, 4096, true, false},
		{"gpt-3.5-turbo", 16_385, 4096, false, false},
		{"o3-mini", 200_000, 100_000, false, true},
		{"o1", 200_000, 100_000, true, true},
		{"o3", 200_000, 100_000, true, true},
		{"o4", 200_000, 100_000, true, true},
	} {
		if strings.HasPrefix(model, f.prefix) {
			return f
		}
	}
	return family{}
}
