module github.com/skillbus/skillbus

go 1.26.0
