package integration_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookrail/hookrail/processors/config"
)

func docPages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, "../README.md") {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		pages[path] = string(text)
	}
	return pages
}

func TestEveryConfigurationInTheDocsLoads(t *testing.T) {
	options := config.Options{LookupEnv: func(name string) (string, bool) {
		if strings.Contains(name, "URL") {
			return "https://example.org/hook", true
		}
		return strings.Repeat("abcd", 10), true
	}}
	loaded := 0
	for path, text := range docPages(t) {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(text, -1) {
			_, err := config.Parse(filepath.Join("../docs/examples", filepath.Base(path)), []byte(block[1]), options)
			assert.NoError(t, err)
			loaded++
		}
	}
	assert.Greater(t, loaded, 10)
}

func anchors(page string) (found []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		found = append(found, "#"+strings.ReplaceAll(words, " ", "-"))
	}
	return found
}

func TestDocsLinkToWhatExistsAndTheReadmeListsThemAll(t *testing.T) {
	pages := docPages(t)
	for path, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`).FindAllStringSubmatch(text, -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), link[1]))
			assert.NoError(t, err, path)
			if link[2] != "" {
				assert.Contains(t, anchors(pages[filepath.ToSlash(filepath.Join(filepath.Dir(path), link[1]))]), link[2], path)
			}
		}
		if name, isPage := strings.CutPrefix(path, "../docs/"); isPage {
			assert.True(t, strings.Contains(pages["../README.md"], "(docs/"+name+")"), "the README does not list %s", name)
		}
	}
}
