// Command detector reads a JSON list of texts, and prints the detector's speed on them and its hits.
// BenchmarkDetector builds it inside processors, where it may import the detector.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/hookrail/hookrail/processors/internal/lang/detect"
)

func main() {
	var texts []string
	if err := json.NewDecoder(os.Stdin).Decode(&texts); err != nil {
		log.Fatal(err)
	}
	detector, err := detect.New(detect.Options{})
	if err != nil {
		log.Fatal(err)
	}
	var hits []string
	for i, text := range texts {
		detector.Text(text, func(kind detect.Kind, value string) string {
			hits = append(hits, fmt.Sprint(i, " ", kind, " ", value))
			return value
		})
	}
	start, size := time.Now(), 0
	for time.Since(start) < time.Second/2 {
		for _, text := range texts {
			detector.Text(text, func(detect.Kind, string) string { return detect.Redacted })
			size += len(text)
		}
	}
	json.NewEncoder(os.Stdout).Encode(map[string]any{"Speed": float64(size) / 1e6 / time.Since(start).Seconds(), "Hits": hits})
}
