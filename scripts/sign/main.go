// Sign does the cryptography of scripts/release.sh. The private key is in RELEASE_KEY.
//
//	sign new                 prints a new private key
//	sign public VERSION URL  checks both, and prints the public key
//	sign sums VERSION        turns SHA256SUMS, its input, into SHA256SUMS.signed
package main

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"

	"whatsapp-channel/internal/upgrade"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "sign:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	encode := base64.StdEncoding.EncodeToString
	if len(args) == 1 && args[0] == "new" {
		_, key, err := ed25519.GenerateKey(nil)
		if err == nil {
			_, err = fmt.Println(encode(key.Seed()))
		}
		return err
	}
	wantsPublic := len(args) == 3 && args[0] == "public"
	if !wantsPublic && (len(args) != 2 || args[0] != "sums") {
		return errors.New("give new, public VERSION URL, or sums VERSION")
	}
	version := args[1]
	if !upgrade.IsVersion(version) {
		return fmt.Errorf("a signed release has a version such as v1.2.3, unlike %q. For a trial, unset RELEASE_URL and RELEASE_KEY", version)
	}
	seed, err := base64.StdEncoding.DecodeString(os.Getenv("RELEASE_KEY"))
	if err != nil || len(seed) != ed25519.SeedSize {
		return errors.New("RELEASE_KEY is not a private key. To make the first one, run: go run ./scripts/sign new")
	}
	key := ed25519.NewKeyFromSeed(seed)
	if wantsPublic {
		public := encode(key.Public().(ed25519.PublicKey))
		if _, err := upgrade.NewSource(args[2], public); err != nil {
			return fmt.Errorf("RELEASE_URL: %w", err)
		}
		_, err = fmt.Println(public)
		return err
	}
	sums, err := io.ReadAll(os.Stdin)
	if err == nil {
		_, err = os.Stdout.Write(upgrade.Sign(key, version, sums))
	}
	return err
}
