package cli

import "os"

// claimStdout returns standard output, and has the rest of the program write to
// standard error, so that nothing a dependency prints can reach the protocol.
func claimStdout() (*os.File, error) {
	out := os.Stdout
	os.Stdout = os.Stderr
	return out, nil
}
