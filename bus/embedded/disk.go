//go:build linux || darwin || freebsd

package embedded

import "syscall"

// diskUse returns the bytes that are taken and those that this user may still take, as df does.
func diskUse(dir string) (taken, free float64, err error) {
	var disk syscall.Statfs_t
	err = syscall.Statfs(dir, &disk)
	return float64(disk.Blocks-disk.Bfree) * float64(disk.Bsize), float64(disk.Bavail) * float64(disk.Bsize), err
}
