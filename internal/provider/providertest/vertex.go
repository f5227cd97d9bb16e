package providertest

import (
	"net/http"

	"github.com/tidwall/gjson"
)

// The only project and region that the servers of the clouds know.
const (
	Project = "example-project"
	Region  = "us-east-1"
	// Location is Region as Google spells it.
	Location = "us-east1"
)

const publishers = "/v1/projects/" + Project + "/locations/" + Location + "/publishers/"

func vertexGeminiDialect() dialect {
	d := geminiDialect()
	d.admit = func(x *exchange, r *http.Request, _ []byte) bool {
		return x.route(r, publishers+`google/models/([^/]+):streamGenerateContent\?alt=sse`) && x.checkAccessToken(r)
	}
	return d
}

func vertexClaudeDialect() dialect {
	d := anthropicDialect()
	d.admit = func(x *exchange, r *http.Request, body []byte) bool {
		x.require(gjson.GetBytes(body, "anthropic_version").Str == "2026-10-21", "anthropic_version is required")
		x.require(gjson.GetBytes(body, "stream").Bool(), "stream is required")
		x.require(!gjson.GetBytes(body, "model").Exists(), "model: Extra inputs are not permitted")
		return x.route(r, publishers+`anthropic/models/([^/]+):streamRawPredict`) && x.checkAccessToken(r)
	}
	// Google answers for the address and the credentials, and Anthropic for the body.
	d.refuse = func(x *exchange, status int, message string) object {
		if status != http.StatusBadRequest {
			return x.refuseGoogle(status, message)
		}
		return object{"type": "error", "error": object{"type": "invalid_request_error", "message": message}}
	}
	return d
}

func (x *exchange) checkAccessToken(r *http.Request) bool {
	if x.cfg.Key != "" && r.Header.Get("Authorization") != "Bearer "+x.cfg.Key {
		x.reject(http.StatusUnauthorized, "", "Request had invalid authentication credentials. Expected OAuth 2 access token.")
		return false
	}
	return true
}
