package postgres

import (
	"database/sql/driver"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
)

// bind numbers a query's question marks, which must all be parameters, and readies its arguments.
func bind(query string, named []driver.NamedValue) (string, []any) {
	var numbered strings.Builder
	args := make([]any, len(named))
	for i, arg := range named {
		if before, after, found := strings.Cut(query, "?"); found {
			numbered.WriteString(before + "$" + strconv.Itoa(i+1))
			query = after
		}
		args[i] = arg.Value
		if text, ok := arg.Value.(string); ok {
			args[i] = escape(text)
		}
	}
	return numbered.String() + query, args
}

// quoted marks a text that is stored as a Go literal, since PostgreSQL takes neither NUL nor broken UTF-8.
const quoted = "\uFFFF"

func escape(text string) string {
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") && !strings.HasPrefix(text, quoted) {
		return text
	}
	return quoted + strconv.Quote(text)
}

func unescape(text string) string {
	if literal, marked := strings.CutPrefix(text, quoted); marked {
		if original, err := strconv.Unquote(literal); err == nil {
			return original
		}
	}
	return text
}

// A table is a query's whole result.
type table struct {
	columns []string
	rows    [][]any
}

func (t *table) fill(rows pgx.Rows) (err error) {
	t.rows, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) ([]any, error) {
		if t.columns == nil {
			for _, field := range row.FieldDescriptions() {
				t.columns = append(t.columns, field.Name)
			}
		}
		return row.Values()
	})
	return err
}

func (t *table) Columns() []string { return t.columns }
func (*table) Close() error        { return nil }

func (t *table) Next(values []driver.Value) (err error) {
	if len(t.rows) == 0 {
		return io.EOF
	}
	for i, value := range t.rows[0] {
		if text, ok := value.(string); ok {
			value = unescape(text)
		}
		if values[i], err = driver.DefaultParameterConverter.ConvertValue(value); err != nil {
			return err
		}
	}
	t.rows[0], t.rows = nil, t.rows[1:]
	return nil
}
