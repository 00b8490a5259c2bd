package layer

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"strings"
)

// linkWhiteout is the target of the link that stands for a whiteout where devices cannot be made. No overlay can be
// mounted there either, so only this package has to understand it.
const linkWhiteout = "/.aetheel/whiteout"

// isWhiteout reports whether a file in an upper layer marks its name as deleted. No other device can be made there.
func isWhiteout(file string, mode fs.FileMode) bool {
	if mode&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(file)
		return target == linkWhiteout
	}
	return mode&fs.ModeCharDevice != 0
}

func makeWhiteout(file string) error {
	if makeDevice(file) == nil {
		return nil
	}
	return os.Symlink(linkWhiteout, file)
}

const tempPrefix = ".aetheel-tmp-"

// IsTemp reports whether a file's base name is one that an [Edit] uses in passing.
func IsTemp(base string) bool { return strings.HasPrefix(base, tempPrefix) }

// tempName depends on name alone, so that what a crash leaves behind can be found.
func tempName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return tempPrefix + hex.EncodeToString(sum[:8])
}
