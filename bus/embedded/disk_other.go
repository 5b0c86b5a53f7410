//go:build !(linux || darwin || freebsd)

package embedded

import "errors"

func diskUse(string) (taken, free float64, err error) { return 0, 0, errors.ErrUnsupported }
