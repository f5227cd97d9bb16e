package config

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"strings"

	"github.com/paddock/paddock"
	hooks "github.com/paddock/paddock/internal/webhook"
)

type webhook struct {
	URL       string `yaml:"url" doc:"Where events are posted."`
	URLEnv    string `yaml:"url_env" doc:"The environment variable that holds the URL, if that is a secret."`
	SecretEnv string `yaml:"secret_env" doc:"The environment variable that holds the whsec_ secret that signs events."`
	Format    string `yaml:"format" doc:"standard (the default), for Standard Webhooks, or slack."`
}

func (w webhook) isSlack() bool { return strings.EqualFold(w.Format, "slack") }

func (v *validator) webhooks() {
	if n := len(v.doc.Webhooks); n > hooks.MaxEndpoints {
		v.fail("webhooks", "there are %d, and the limit is %d: send to one service that passes events on", n, hooks.MaxEndpoints)
	}
	for i, w := range v.doc.Webhooks {
		place := item("webhooks", i)
		v.oneOf(place+".format", "format", cmp.Or(strings.ToLower(w.Format), "standard"), "standard", "slack")
		v.variable(place+".url_env", w.URLEnv)
		v.variable(place+".secret_env", w.SecretEnv)
		switch err := hooks.CheckURL(w.URL); {
		case count(w.URL != "", w.URLEnv != "") != 1:
			v.fail(place, "give either url, or url_env, a variable that holds it")
		case w.URL != "" && err != nil:
			v.fail(place+".url", "%w", err)
		case strings.HasPrefix(w.SecretEnv, "whsec_"):
			v.fail(place+".secret_env", "this is the secret itself: put it in an environment variable, and write that variable's name")
		case w.isSlack() && w.SecretEnv != "":
			v.fail(place+".secret_env", "a message to Slack is not signed: remove secret_env")
		case !w.isSlack() && w.SecretEnv == "":
			v.fail(place, "events are signed: add secret_env, a variable that holds a whsec_ secret, or format: slack")
		}
	}
	if public := v.doc.Server.PublicURL; public != "" {
		if err := hooks.CheckPublicURL(public); err != nil {
			v.fail("server.public_url", "%w", err)
		}
	}
}

// webhooks returns the file's webhooks, with their variables read. An offline agent
// cannot pause a thread, so it does without those whose variables are missing.
func (f *File) webhooks(offline bool) (public []paddock.Webhook, err error) {
	for i, w := range f.doc.Webhooks {
		hook, err := f.webhook(item("webhooks", i), w)
		if err == nil {
			public = append(public, hook)
		} else if !offline {
			return nil, err
		}
	}
	return public, nil
}

func (f *File) webhook(place string, w webhook) (paddock.Webhook, error) {
	hook := paddock.Webhook{Name: "$" + w.URLEnv, URL: w.URL, Slack: w.isSlack()}
	var urlErr, secretErr error
	if w.URLEnv != "" {
		hook.URL, urlErr = f.secret(place+".url_env", w.URLEnv, hooks.CheckURL)
	} else if parsed, err := url.Parse(w.URL); err == nil {
		hook.Name = parsed.Host
	}
	for _, o := range f.outer {
		if err := o.allowsAddress(hook.URL); urlErr == nil && err != nil {
			urlErr = f.errorAt(place, "%w", err)
		}
	}
	if w.SecretEnv != "" {
		hook.Secret, secretErr = f.secret(place+".secret_env", w.SecretEnv, hooks.CheckSecret)
	}
	return hook, errors.Join(urlErr, secretErr)
}

// secret reads and checks a variable. Its errors never contain the value.
func (f *File) secret(place, name string, check func(string) error) (string, error) {
	value := strings.TrimSpace(os.Getenv(name))
	if value == "" {
		return "", f.errorAt(place, "%s is not set: set it, or remove this webhook", name)
	}
	if err := check(value); err != nil {
		return "", f.errorAt(place, "%s: %w", name, err)
	}
	return value, nil
}
