package approvals

import (
	"github.com/hookrail/hookrail/bus"
	"github.com/hookrail/hookrail/processors/internal/store/table"
	"github.com/hookrail/hookrail/processors/internal/store/vault"
)

// ShownValue is one value of the hook's `show`. Package state describes its members.
type ShownValue struct {
	Path      string `json:"path"`
	Value     string `json:"value"`
	Truncated bool   `json:"truncated,omitzero"`
}

// SealShown stores values encrypted, so that they open only as this approval's.
func (r *Row) SealShown(v *vault.Vault, values []ShownValue) error {
	plain, err := table.Encode(values)
	if err == nil {
		r.Shown, err = v.Seal("shown."+r.ID, plain)
	}
	return err
}

// OpenShown is the reverse of SealShown.
func (r *Row) OpenShown(v *vault.Vault) ([]ShownValue, error) {
	plain, err := v.Open("shown."+r.ID, r.Shown)
	if err != nil {
		return nil, err
	}
	return table.Decode[[]ShownValue](plain)
}

// SealEdit stores, encrypted, what an approver made of the preview.
func (r *Row) SealEdit(v *vault.Vault, edited bus.JSON) (err error) {
	r.Edit, err = v.Seal("edit."+r.ID, edited)
	return err
}

// OpenEdit is the reverse of SealEdit.
func (r *Row) OpenEdit(v *vault.Vault) (bus.JSON, error) { return v.Open("edit."+r.ID, r.Edit) }
