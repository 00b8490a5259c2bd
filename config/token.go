package config

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// minSecret is what keeps a token from being guessed, since a right one is never refused for the rate of wrong ones.
const minSecret = 16

// Token returns the API's token, and the variable or file that holds it. It makes the file if there is neither.
func (c *Config) Token() (token, source string, err error) {
	token, source = strings.TrimSpace(c.Getenv(c.Server.TokenEnv)), c.Server.TokenEnv
	if token == "" {
		source = filepath.Join(c.Home, "token")
		if token, err = readText(source); errors.Is(err, fs.ErrNotExist) {
			if err = makeToken(source); err == nil {
				token, err = readText(source)
			}
		}
		if err != nil {
			return "", source, err
		}
		token = strings.TrimSpace(token)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", source, fmt.Errorf("the token in %s cannot go in an HTTP header: use ASCII, with no spaces", source)
	}
	return token, source, checkSecret(token, source)
}

// makeToken links a finished file into place, so that of several nodes that start at once, all read the first one's.
func makeToken(path string) error {
	f, err := os.CreateTemp(filepath.Dir(path), "token-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = fmt.Fprintln(f, rand.Text())
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// WebhookSecret returns what a webhook's deliveries are checked against.
func (c *Config) WebhookSecret(w Webhook) (string, error) {
	secret := strings.TrimSpace(c.Getenv(w.SecretEnv))
	if secret == "" {
		return "", fmt.Errorf("its secret is missing: set %s", w.SecretEnv)
	}
	return secret, checkSecret(secret, w.SecretEnv)
}

// ReadSchema returns the text of the webhook's Schema file.
func (w Webhook) ReadSchema() (string, error) { return readText(w.Schema) }

func checkSecret(secret, source string) error {
	if len(secret) < minSecret {
		return fmt.Errorf("the secret in %s is short enough to guess: use at least %d characters, such as from: openssl rand -hex 16", source, minSecret)
	}
	return nil
}
