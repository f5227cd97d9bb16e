package server

// routePage adds the page at the root and its routes under /paddock/.
func (s *Server) routePage() {}

// An Intro presents an agent on the page.
type Intro struct {
	Description string
	// Prompts are offered as first messages.
	Prompts []string
}
