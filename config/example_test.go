package config_test

import (
	"context"
	"fmt"
	"log"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/config"
)

func Example() {
	file, err := config.Load("../examples/research/paddock.yaml")
	if err != nil {
		log.Fatal(err)
	}
	cfg, stop, err := file.Build(context.Background(), config.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer stop() //nolint:errcheck // this file starts no MCP server

	// Here a program would add its own tools and middleware to cfg.
	agent, err := paddock.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(agent.Info().Name, agent.Info().Subagents)
	// Output: research [reader]
}
