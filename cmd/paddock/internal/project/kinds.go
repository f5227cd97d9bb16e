package project

import (
	"encoding/json"
	"slices"
	"strings"
)

// A kind of project is recognised by any of its marker files.
type kind struct {
	language string
	markers  []string
	test     func(folder) string
	scratch  []string
}

var kinds = []kind{
	{"Go", []string{"go.mod"}, always("go test ./..."), nil},
	{
		"Python", []string{"pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "pytest.ini", "test_*.py", "tests/test_*.py"}, pythonTest,
		[]string{"**/__pycache__/**", ".pytest_cache/**", ".mypy_cache/**", ".ruff_cache/**", ".hypothesis/**", ".coverage", ".coverage.*"},
	},
	{
		"Node", []string{"package.json"}, nodeTest,
		[]string{"node_modules/.cache/**", "node_modules/.vite/**", "node_modules/.vite-temp/**", "coverage/**", ".nyc_output/**", ".tap/**", "**/*.tsbuildinfo"},
	},
	{"Rust", []string{"Cargo.toml"}, always("cargo test --offline"), []string{"target/**"}},
	{"Java", []string{"pom.xml"}, always("mvn --offline test"), []string{"**/target/**"}},
	{"Gradle", []string{"build.gradle", "build.gradle.kts"}, always("gradle --offline test"), []string{".gradle/**", "build/**"}},
	{"Ruby", []string{"Gemfile"}, rubyTest, nil},
	{"PHP", []string{"composer.json"}, always("vendor/bin/phpunit"), []string{".phpunit.cache/**", ".phpunit.result.cache"}},
	{"Elixir", []string{"mix.exs"}, always("mix test"), []string{"_build/**"}},
	{".NET", []string{"*.sln", "*.csproj"}, always("dotnet test --no-restore"), []string{"**/obj/**", "**/bin/Debug/**"}},
	{"CMake", []string{"CMakeLists.txt"}, always("cmake -B build && cmake --build build && ctest --test-dir build"), []string{"build/**"}},
}

func always(command string) func(folder) string { return func(folder) string { return command } }

func pythonTest(f folder) string {
	python := "python3"
	for _, candidate := range []string{"venv/bin/python", ".venv/bin/python"} {
		if f.has(candidate) {
			python = candidate
		}
	}
	namesPytest := func(file string) bool { return strings.Contains(f.text(file), "pytest") }
	switch {
	case slices.ContainsFunc([]string{"pytest.ini", "conftest.py", "tests/conftest.py", "*venv/bin/pytest"}, f.has),
		slices.ContainsFunc([]string{"pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt", "requirements-dev.txt"}, namesPytest):
		return python + " -m pytest"
	case f.has("manage.py"):
		return python + " manage.py test"
	case f.has("tests") && !f.has("tests/__init__.py"):
		return python + " -m unittest discover -s tests"
	}
	return python + " -m unittest"
}

func nodeTest(f folder) string {
	var manifest struct{ Scripts map[string]string }
	if json.Unmarshal([]byte(f.text("package.json")), &manifest) != nil {
		return ""
	}
	switch test := manifest.Scripts["test"]; {
	case test == "" || strings.Contains(test, "no test specified"):
		return ""
	case f.has("pnpm-lock.yaml"):
		return "pnpm test"
	case f.has("yarn.lock"):
		return "yarn test"
	case f.has("bun.lock*"):
		return "bun run test"
	}
	return "npm test"
}

func rubyTest(f folder) string {
	if f.has("spec") {
		return "bundle exec rspec"
	}
	return "bundle exec rake test"
}
