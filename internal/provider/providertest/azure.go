package providertest

import (
	"net/http"
	"strings"
)

// azureDialect is the Responses API as Azure's v1 API serves it.
func azureDialect() dialect {
	d := responsesDialect()
	d.base, d.path = "", "/openai/v1/responses"
	return d
}

// azureKey returns the request's credential, which is a key or a token but never both.
func (x *exchange) azureKey(r *http.Request) string {
	key, token := r.Header.Get("Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	x.require(key == "" || token == "", "api-key cannot be combined with Authorization")
	x.require(!r.URL.Query().Has("api-version"), "the v1 API takes no api-version")
	x.require(r.Header.Get("OpenAI-Organization")+r.Header.Get("OpenAI-Project") == "", "OpenAI's account headers must not reach Azure")
	return key + token
}
