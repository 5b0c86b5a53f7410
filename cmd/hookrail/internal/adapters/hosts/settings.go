package hosts

import (
	"os"
	"path/filepath"
	"time"
)

// Settings says where a host keeps its hooks, and how it spells one.
type Settings struct {
	folder, file string
	// folderVariable moves the user's folder; homeVariable moves the home that holds it.
	folderVariable, homeVariable string

	// Matcher matches every tool. A host without one lists handlers with no groups around them.
	Matcher     string
	Handler     Handler
	TimeoutUnit time.Duration
	Versioned   bool

	ReadsComments bool
	// OffSwitch points to the setting that turns all hooks off when it is OffValue.
	OffSwitch, OffValue string
	// NextStep says what the user must do before the host runs a new hook.
	NextStep string
}

// Handler is one hook in a host's settings.
type Handler struct {
	Name       string `json:"name,omitzero"`
	Type       string `json:"type,omitzero"`
	Command    string `json:"command"`
	Timeout    int64  `json:"timeout"`
	OnFailure  string `json:"onFailure,omitzero"`
	FailClosed bool   `json:"failClosed,omitzero"`
}

// Path returns the host's file for the user or, with project, for the current folder.
func (s Settings) Path(project bool) (string, error) {
	if project {
		return filepath.Join(s.folder, s.file), nil
	}
	if folder := os.Getenv(s.folderVariable); folder != "" {
		return filepath.Join(folder, s.file), nil
	}
	if home := os.Getenv(s.homeVariable); home != "" {
		return filepath.Join(home, s.folder, s.file), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, s.folder, s.file), err
}
