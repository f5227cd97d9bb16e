// Package vendors checks Paddock's requests against the types in the vendors' own
// SDKs. It is a separate module so that nothing else has to download or compile
// the SDKs. Run it with "make test-vendors".
//
// Each SDK also talks to the local server that tests the adapter, and must read its
// replies and errors. For Gemini, Vertex AI and Bedrock it must send what Paddock does.
//
// The SDKs' types check field names, value types and required fields. They do
// not check every enumerated value, or rules such as the order of turns, which
// internal/provider/providertest enforces.
package vendors
